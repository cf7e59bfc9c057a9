"""Decorators for kernels that only borrow arrays: they neither allocate nor return one.

Numba counts references to an array atomically wherever it is passed or read from a tuple, which
can take longer than a short loop over it. Its private option `_nrt` turns the counting off.
"""

from cogfit.models.kernel.jit import jit

jit_borrowing = jit(_nrt=False, error_model="numpy")
jit_borrowing_inline = jit(_nrt=False, error_model="numpy", forceinline=True)
