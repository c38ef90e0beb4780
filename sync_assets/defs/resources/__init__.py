"""The resources that steps use: the connections and the IO manager."""
