"""What the attributes of two samples of rows say about a change between them."""
