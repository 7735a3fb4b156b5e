"""Parse each config.pbtxt with NVIDIA's own schema, and print them as JSON."""

import json
import sys
from pathlib import Path

from google.protobuf import json_format, text_format
from tritonclient.grpc.model_config_pb2 import ModelConfig

configs = [text_format.Parse(Path(path).read_text(), ModelConfig()) for path in sys.argv[1:]]
print(json.dumps([json_format.MessageToDict(config, preserving_proto_field_name=True) for config in configs]))
