# Calls the including module's `enter_lane` for each `Lane`: Cython cannot loop over types.
from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t

enter_lane("uint8", <uint8_t*>NULL)
enter_lane("int8", <int8_t*>NULL)
enter_lane("uint16", <uint16_t*>NULL)
enter_lane("int16", <int16_t*>NULL)
enter_lane("uint32", <uint32_t*>NULL)
enter_lane("int32", <int32_t*>NULL)
enter_lane("uint64", <uint64_t*>NULL)
enter_lane("int64", <int64_t*>NULL)
enter_lane("float32", <float*>NULL)
enter_lane("float64", <double*>NULL)
