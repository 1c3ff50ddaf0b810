foreach name : ['acl_ops_pool', 'contiguous', 'features', 'interrupts', 'programs', 'recent']
  source = custom_target(
    input: name + '.pyx', output: name + '.cpp', depfile: name + '.cpp.dep', command: cython,
    depends: records,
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
