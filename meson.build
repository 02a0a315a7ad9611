project('gst-plugin-cuda', version: '0.3.0', license: 'MIT', meson_version: '>= 0.45')

gstreamer = dependency('gstreamer-1.0', version: '>= 1.14')
dependency('gstreamer-video-1.0', version: '>= 1.14')

# With GStreamer's own prefix, the plugin goes where GStreamer looks by itself.
if get_option('prefix') == gstreamer.get_pkgconfig_variable('prefix')
  plugin_folder = gstreamer.get_pkgconfig_variable('pluginsdir')
else
  plugin_folder = join_paths(get_option('libdir'), 'gstreamer-1.0')
endif

# `sudo ninja install` must not need cargo, so this runs only when a source has changed.
plugin = custom_target('gstrscuda',
  input: 'Cargo.toml',
  output: 'libgstrscuda.so',
  depfile: 'libgstrscuda.d',
  depend_files: 'Cargo.lock',
  command: [find_program('scripts/meson-build'), find_program('cargo'), '@INPUT@', '@OUTPUT@', '@DEPFILE@'],
  build_by_default: true,
  install: true,
  install_dir: plugin_folder)

install_subdir('examples/kernels', install_dir: join_paths(get_option('datadir'), 'gst-plugin-cuda'))

test('both elements run', find_program('gst-launch-1.0'),
  args: ['--gst-plugin-load=' + plugin.full_path(), 'videotestsrc', 'num-buffers=3',
         '!', 'cudafftfilter', '!', 'cudaadd', 'value=10', '!', 'fakesink'],
  timeout: 120)
