"""The model file: one ONNX graph whose metadata says how to use it and where it came from."""

import hashlib
import json
import os
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from roomtail.models.migration import settings_from_format_1
from roomtail.results import ModelError

# ONNX Runtime reads this once, at import, and otherwise sends telemetry.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime

FORMAT_VERSION = 2
METADATA_KEY = "roomtail"
BLANK_CHECKSUM = "0" * 64
"""A file's checksum is the SHA-256 of its bytes with this in the checksum's place."""


@dataclass(frozen=True)
class OnnxFile:
    """`method` names the code that runs the graph, and `settings` are that code's to read."""

    session: onnxruntime.InferenceSession
    method: str
    settings: dict[str, Any]
    provenance: dict[str, Any]
    checksum: str
    content: bytes = field(repr=False)

    def run(self, **inputs: NDArray[Any]) -> list[NDArray[Any]]:
        try:
            return [np.asarray_chkfinite(output) for output in self.session.run(None, inputs)]
        except Exception as error:  # ONNX Runtime's errors share no narrower base.
            raise ModelError(f"the model is damaged ({' '.join(str(error).split())[:120]})") from error


def open_onnx(content: bytes) -> OnnxFile:
    options = onnxruntime.SessionOptions()
    # Idle threads spin; parallel work is one process a core instead.
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.enable_mem_pattern = False  # It would plan and keep a layout for every length of clip.
    options.log_severity_level = 4
    try:
        session = onnxruntime.InferenceSession(
            content, options, providers=["CPUExecutionProvider"], enable_fallback=False
        )
    except Exception as error:
        raise ModelError("not an ONNX file, or a damaged one") from error
    try:
        header = json.loads(session.get_modelmeta().custom_metadata_map[METADATA_KEY])
        if header["format"] > FORMAT_VERSION:
            raise ModelError(f"model format {header['format']} needs a later release of roomtail")
        method, settings = header["method"], header["settings"]
        if header["format"] == 1 and "checksum" not in header:
            checksum = hashlib.sha256(content).hexdigest()
            settings = settings_from_format_1(settings) if method == "default" else settings
        elif (checksum := header["checksum"]) != _checksum(content, checksum):
            raise ModelError("damaged: its content does not match its checksum")
        return OnnxFile(session, method, settings, header["provenance"], checksum, content)
    except (KeyError, TypeError, AttributeError, json.JSONDecodeError, UnicodeError) as error:
        raise ModelError("an ONNX file, but not a roomtail model, or a damaged one") from error


def with_checksum(content: bytes) -> bytes:
    """Fill in the checksum of a file whose header has `BLANK_CHECKSUM`."""
    before, _, after = content.rpartition(BLANK_CHECKSUM.encode())
    return before + _checksum(content, BLANK_CHECKSUM).encode() + after


def _checksum(content: bytes, stated: str) -> str:
    start = content.rfind(stated.encode())
    digest = hashlib.sha256(memoryview(content)[:start])
    digest.update(BLANK_CHECKSUM.encode() + content[start + len(stated) :])
    return digest.hexdigest()
