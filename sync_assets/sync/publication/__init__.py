"""The steps of a publication: finding the backlog, preparing the target, and planning the transaction."""
