"""Input tables and result folders."""
