"""Work that reads the rows themselves, on request and never from `serve`."""
