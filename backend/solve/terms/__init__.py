"""The compiled least-squares terms behind `solve.adjust`."""
