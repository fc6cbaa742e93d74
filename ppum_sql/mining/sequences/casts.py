"""The casts of `ppum_sql.kernels`, for `hiding.sequences`."""

from ppum_sql.kernels import flag, i64, u32, u64

__all__ = ["flag", "i64", "u32", "u64"]
