"""The registry of file formats, and their readers, which obey a `FileSchema`."""
