"""The stored format and its plain data types: numpy only, so the add-on imports it too."""
