"""How results show themselves: text, web pages and figures."""
