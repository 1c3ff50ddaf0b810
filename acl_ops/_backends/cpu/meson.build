# Cython runs once for each source. Drivers are then compiled once, and kernels once for
# each instruction set, into modules of their own: in a shared one the linker might hand
# an AVX-512 copy of an inline function to an older CPU.

cpp = meson.get_compiler('cpp')
# MSVC lacks the vector extensions, and on Windows GCC misaligns AVX values on the stack.
if host_machine.system() == 'windows' and not cpp.get_id().startswith('clang')
  error(
    'On Windows the CPU kernels need Clang, not @0@. Set CXX=clang-cl,'.format(cpp.get_id()),
    'or build without them by -Csetup-args=-Dcpu_kernels=false.',
  )
endif
# What hands one of GCC's options to this compiler.
as_gcc = cpp.get_id() == 'clang-cl' ? '/clang:' : ''

isa_flags = {'portable': []}
if host_machine.cpu_family() == 'x86_64'
  avx2 = ['-mavx2', '-mfma', '-mf16c']
  avx512 = ['-mavx512f', '-mavx512bw', '-mavx512dq', '-mavx512vl', '-mprefer-vector-width=512']
  isa_flags += {'avx2': avx2, 'avx512': avx2 + avx512}
elif host_machine.cpu_family() == 'aarch64'
  isa_flags += {'neon': []}
endif
foreach isa, _ : isa_flags
  if isa in get_option('isas')
    isas += isa
  endif
endforeach

# pip installs Cython and NumPy in a new place for every build, and Ninja repeats each step that
# names a changed path. So no step names them, and a kept build folder is up to date the next time.
cython_program = find_program('cython', native: true)
configure_file(
  input: 'cython_path.in', output: 'cython_path',
  configuration: {'cython': cython_program.full_path()},
)
cython = [
  find_program(meson.project_source_root() / 'tools/run_cython.py', native: true),
  meson.current_build_dir() / 'cython_path', cython_program.version(), '@INPUT@', '@OUTPUT@',
  '--cplus', '-3', '-I', meson.project_source_root(), '-I', meson.project_build_root(),
  '-X', 'cdivision=True,boundscheck=False,wraparound=False,auto_pickle=False,binding=False',
  '-X', 'emit_code_comments=False,freethreading_compatible=True',
]
numpy_headers = run_command(
  py, '-c', '''
import os, shutil, sys, numpy
copy = sys.argv[1] + numpy.__version__
if not os.path.isdir(copy):
    shutil.copytree(numpy.get_include(), copy)
print(copy)
''', meson.current_build_dir() / 'numpy-', check: true,
)
flags = ['-DNPY_NO_DEPRECATED_API=NPY_2_0_API_VERSION']
foreach flag : [
  # Neither changes a result. They let square roots vectorise, and constants leave loops.
  '-fno-math-errno',
  '-fno-trapping-math',
  '-ffp-contract=off',
  '-fno-strict-aliasing',
  '-fwrapv',
  '-isystem' + numpy_headers.stdout().strip(),
]
  flags += as_gcc + flag
endforeach
flags += cpp.get_supported_arguments(
  '-Wno-unused-function', '-Wno-maybe-uninitialized', '-Wno-uninitialized', '-Wno-psabi',
  '-Wno-array-bounds', '-Wno-tautological-compare',
)

# Windows has no DLL of MinGW's C++ library, nor of the threads library that it calls.
link_flags = cpp.get_define('__MINGW32__') != '' ? ['-static', '-pthread'] : []

subdir('records')
subdir('drivers')
subdir('kernels')
