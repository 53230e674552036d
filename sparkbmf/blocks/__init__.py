"""Row blocks: their arrays, their ids, and how tables are packed into them."""
