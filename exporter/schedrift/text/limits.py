"""Each limit is several times what the largest cluster that Kubernetes supports can produce."""

MIB = 1 << 20

INPUT_BYTES = 8192 * MIB
LINE_CHARACTERS = 64 * MIB  # A JSON log can put a whole dump on one line.
VALUE_CHARACTERS = 32 * MIB  # A value is one object, or one node of a dump with its pods.
VALUE_PARTS = 2_000_000  # An empty list takes two characters, and thirty times that in memory.
OBJECTS = 1_000_000
GZIP_RATIO = 400
ALIAS_RATIO = 100
YAML_DEPTH = 100
