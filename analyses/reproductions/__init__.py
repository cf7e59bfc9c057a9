"""One reproduction for each paper. Only the command line imports them."""
