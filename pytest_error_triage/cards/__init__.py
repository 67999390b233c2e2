"""What can be done to a card, for the command and the page alike. Nothing here prints."""
