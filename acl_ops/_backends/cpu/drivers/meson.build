foreach name : [
  'acl_ops_pool', 'averaging', 'axis', 'bands', 'chain', 'collecting', 'contiguous', 'features',
  'feeding', 'formula', 'interrupts', 'mapping', 'onepass', 'pooling', 'program', 'sampling',
  'staging', 'stencil', 'structs', 'whole',
]
  source = custom_target(
    input: name + '.pyx', output: name + '.cpp', depfile: name + '.cpp.dep', command: cython,
  )
  py.extension_module(
    name, source,
    cpp_args: flags,
    link_args: link_flags,
    include_directories: '..',
    dependencies: dependency('threads'),
    install: true,
    subdir: 'acl_ops/_backends/cpu/drivers',
  )
endforeach
