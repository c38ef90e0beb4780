"""The bare Arrow reader of mssql-python: it fetches a table, keeps nothing, and fails unless it saw all rows.

With `parquet` it also encodes the rows, with snappy and without dictionaries or statistics.
"""

import os
import sys

import mssql_python


def encoded(reader):
    import pyarrow.parquet as pq

    with pq.ParquetWriter(os.devnull, reader.schema, use_dictionary=False, write_statistics=False) as file:
        for batch in reader:
            file.write_batch(batch)
            yield batch


if __name__ == "__main__":
    output, table, rows = sys.argv[1:]
    cursor = mssql_python.connect(os.environ["MSSQL_CONNECTION"], autocommit=True).cursor()
    cursor.execute(f"SELECT * FROM {table}")
    batches = encoded(cursor.arrow_reader()) if output == "parquet" else cursor.arrow_reader()
    sys.exit(sum(batch.num_rows for batch in batches) != int(rows))
