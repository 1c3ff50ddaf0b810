# A module costs seconds to build even if it is empty, so small families of kernels share one.
foreach name : [
  'window', 'onepass', 'pointwise', 'rank', 'moments', 'whole', 'taps', 'weighted', 'elementwise',
]
  source = custom_target(
    input: name + '.pyx', output: name + '.cpp', depfile: name + '.cpp.dep', command: cython,
    depends: records[0],
  )
  foreach isa : isas
    tuning = []
    foreach flag : isa_flags[isa] + ['-falign-loops=32']
      tuning += as_gcc + flag
    endforeach
    py.extension_module(
      f'@name@_@isa@', source,
      cpp_args: flags + tuning + [
        f'-DPyInit_@name@=PyInit_@name@_@isa@',
        f'-DISA_HEADER="@isa@.h"',
        # Constant arguments specialise the inline functions, so they must be inlined.
        '-DCYTHON_INLINE=inline __attribute__((always_inline))',
      ],
      link_args: link_flags,
      include_directories: '..',
      install: true,
      subdir: 'acl_ops/_backends/cpu/kernels',
    )
  endforeach
endforeach
