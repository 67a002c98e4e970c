{{ fail "a disabled subchart was rendered" }}
