"""What a snapshot shows, in plain words. The findings, the page and the commands share them."""
