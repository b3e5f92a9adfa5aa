"""Figure definitions and their renderers, shared by the screen and the exports."""
