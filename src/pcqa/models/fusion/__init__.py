"""`fusion`: a full-reference score learned from people's ratings."""
