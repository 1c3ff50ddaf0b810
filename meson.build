project(
  'acl_ops',
  version: '0.3.0',
  license: 'MIT',
  meson_version: '>=1.3',
  default_options: ['buildtype=release', 'cpp_std=c++17'],
)

py = import('python').find_installation(pure: not get_option('cpu_kernels'))

isas = []
if get_option('cpu_kernels')
  add_languages('cpp', native: false)
  subdir('acl_ops/_backends/cpu')
endif

configure_file(
  input: 'acl_ops/_build.py.in',
  output: '_build.py',
  configuration: {'version': meson.project_version(), 'isas': ' '.join(isas)},
  install_dir: py.get_install_dir() / 'acl_ops',
)

# Everything but the sources of the extensions, and Python's caches.
not_installed = run_command(
  py, '-c', '''
import pathlib
for path in pathlib.Path("acl_ops").rglob("*"):
    if path.suffix in (".pyx", ".pxd", ".pxi", ".pyc", ".in", ".build") or path.match("cpu/*/*.h"):
        print(path.relative_to("acl_ops").as_posix())
''', check: true,
).stdout().split()
install_subdir('acl_ops', install_dir: py.get_install_dir(), exclude_files: not_installed)
