"""One module per kind of subject: its run slots, inputs, events and network figure."""
