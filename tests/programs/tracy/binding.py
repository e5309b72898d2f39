"""A language binding that knows Tracy's C functions only as symbols. usage: binding.py LIBRARY VERSION"""
import sys
from ctypes import CDLL, Structure, c_float, c_int32, c_int64, c_size_t, c_uint8, c_uint16, c_uint32, c_uint64
from typing import Any

library, version = CDLL(sys.argv[1]), sys.argv[2]


def call(name: str, *arguments: Any, result: Any = None) -> Any:
    function = library[f"___tracy_{name}"]
    function.restype = result
    return function(*arguments)


def structure(*fields: Any) -> Any:
    return type("Data", (Structure,), {"_fields_": [(f"field{i}", field) for i, field in enumerate(fields)]})


def sized(text: str) -> tuple[bytes, c_size_t]:
    return f"{text}, not this".encode(), c_size_t(len(text))


def location(name: str) -> c_uint64:
    texts = [*sized("game.py"), *sized("tick"), *sized(name)]
    return c_uint64(call("alloc_srcloc_name", 4, *texts, 5, result=c_uint64))


Zone = structure(c_uint32, c_int32, *[c_uint64] * (version == "0.14 on demand"))
secure = [1] if version == "0.13" else []

zone = call("emit_zone_begin_alloc", location("script"), 1, result=Zone)
call("emit_zone_text", zone, *sized("text"))
call("emit_zone_text_fmt", zone, b"%s %d", b"more", 2)
call("emit_zone_value", zone, c_uint64(1 << 40))
call("emit_zone_color", zone, 6)
call("emit_memory_alloc_named", c_uint64(16), c_size_t(100), *secure, b"objects")
call("emit_memory_alloc_callstack_named", c_uint64(32), c_size_t(200), 5, *secure, b"objects")
call("emit_memory_free_named", c_uint64(16), *secure, b"objects")
call("emit_zone_end", zone)
call("emit_logString", 2, 7, 0, *reversed(sized("logged")))

call("emit_gpu_new_context", structure(c_int64, c_float, c_uint8, c_uint8, c_uint8)(0, 2, 9, 0, 2))
call("emit_gpu_zone_begin_alloc_serial", structure(c_uint64, c_uint16, c_uint8)(location("pass"), 0, 9))
call("emit_gpu_zone_end_serial", structure(c_uint16, c_uint8)(1, 9))
for query in 0, 1:
    call("emit_gpu_time_serial", structure(c_int64, c_uint16, c_uint8)(100 + 50 * query, query, 9))
print(call("connected", result=c_int32))
