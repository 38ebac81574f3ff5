"""Frozen agents behind one interface. `loading.py` finds them."""
