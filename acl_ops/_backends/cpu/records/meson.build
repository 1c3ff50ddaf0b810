write_pxd = find_program(meson.project_source_root() / 'tools/write_pxd.py', native: true)
records = []
foreach name : ['constants', 'structs']
  records += custom_target(
    input: name + '.py', output: name + '.pxd', command: [write_pxd, '@INPUT@'], capture: true,
  )
endforeach
