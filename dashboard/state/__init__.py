"""UI state (`UIState`), its event handlers and its `ViewModel`. Independent of Dash."""
