"""Tables, chunks and the options that they are read with."""
