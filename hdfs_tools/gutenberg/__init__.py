"""Books keyed `ID:line`: their IDs, keying, upload and download."""
