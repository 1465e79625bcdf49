package runtime

// ServeConfined is what a plan's process does.
func ServeConfined() { serveConfined(false) }
