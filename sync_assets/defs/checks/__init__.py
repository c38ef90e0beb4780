"""The asset checks on a Redshift asset."""
