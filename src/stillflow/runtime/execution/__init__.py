"""Plans and their segments: what runs when, and on which tier."""
