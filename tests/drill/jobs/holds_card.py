"""Takes a card through the driver alone, so that no framework shows what it is."""

import ctypes

from script import Script

driver, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
assert driver.cuInit(0) == 0
assert driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
Script().begin()
