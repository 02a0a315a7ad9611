//! Bad buffers, files and settings each give one bus error that names the cause, and no output.

use crate::support::*;

#[track_caller]
pub fn refuses_video(element: &str, words: &[&str]) {
    for backend in BACKENDS {
        let error = Rig::new(element, backend)
            .try_process(&Frame::noise(&video_info("NV12", 32, 24), 1))
            .unwrap_err();
        assert_mentions(&error, words);
    }
}

#[case]
fn a_buffer_too_short_for_its_caps() {
    let frame = Frame::noise(&video_info("NV12", 32, 24), 1);
    for element in ["cudaadd", "cudafftfilter", "cudadenoise"] {
        for backend in BACKENDS {
            for (mut buffer, size) in [
                (frame.to_buffer(), 0),
                (frame.to_buffer(), 32 * 36 - 1),
                (frame.to_padded_buffer(8, false), 1300),
            ] {
                buffer.make_mut().set_size(size);
                let mut rig = Rig::new(element, backend);
                rig.set_caps(&frame.info.to_caps().unwrap());
                assert_mentions(
                    &rig.try_push(buffer).unwrap_err(),
                    &[&format!("{size} bytes"), "too short"],
                );
            }
        }
    }
}

#[case]
fn a_video_meta_that_cannot_be_right() {
    let info = video_info("GRAY8", 32, 24);
    for (width, offset, stride, word) in [
        (32, 0, 31, "stride"),
        (32, 736, -32, "stride"),
        (32, usize::MAX, 32, "too short"),
        (32, 0, i32::MAX, "2 GiB"),
        (16, 0, 32, "16x24"),
    ] {
        let mut buffer = Frame::noise(&info, 1).to_buffer();
        let flags = gst_video::VideoFrameFlags::empty();
        let mut meta =
            gst_video::VideoMeta::add(buffer.make_mut(), flags, info.format(), width, 24).unwrap();
        // SAFETY: the meta is ours to change. Its constructor would refuse these values.
        unsafe {
            ((*meta.as_mut_ptr()).offset[0], (*meta.as_mut_ptr()).stride[0]) = (offset, stride)
        };
        let mut rig = Rig::new("cudafftfilter", "cuda");
        rig.set_caps(&info.to_caps().unwrap());
        assert_mentions(&rig.try_push(buffer).unwrap_err(), &[word]);
    }
}

#[case]
fn operands_that_do_not_fit() {
    let png = TempFile::picture(
        "a.png",
        image::RgbImage::from_fn(32, 24, |x, y| image::Rgb([(x * y) as u8, x as u8, 7 * y as u8])),
    );
    let jpeg = TempFile::picture("a.jpg", image::open(&png.0).unwrap());
    let cut = |file: &TempFile| {
        let bytes = std::fs::read(&file.0).unwrap();
        TempFile::with(&bytes[..bytes.len() - 60])
    };
    let cases = [
        (TempFile::named("missing"), "cannot be read"),
        (TempFile::with(&[]), "0 bytes"),
        (TempFile::with(&[7; 1151]), "1151 bytes, and a frame has 1152"),
        (TempFile::with(&[7; 2304]), "2304 bytes, and a frame has 1152"),
        (
            TempFile::picture("a.png", image::GrayImage::new(24, 32)),
            "is 24x32 but the video is 32x24",
        ),
        (cut(&png), "truncated"),
        (cut(&jpeg), "truncated"),
    ];
    for (file, words) in cases {
        refuses_video(
            &format!("cudaadd operand-location={file}"),
            &["operand-location", &file.to_string(), words],
        );
    }
    refuses_video("cudaadd operand-location=/dev/zero", &["not a regular file"]);

    for bytes in [0, 7] {
        let file = TempFile::with(&vec![0; bytes]);
        let error = Rig::new(&format!("cudaadd operand-location={file}"), "cuda")
            .try_push(floats(&[1.0]))
            .unwrap_err();
        assert_mentions(&error, &[&format!("has {bytes} bytes"), "f32", "truncated"]);
    }
    let mut rig = Rig::new("cudaadd", "cuda");
    rig.element.set_property("operand", floats(&[0.0]));
    assert_mentions(
        &rig.try_process(&Frame::noise(&video_info("GRAY8", 8, 8), 1)).unwrap_err(),
        &["operand buffer", "4 bytes", "64"],
    );
}

#[case]
fn an_operand_over_a_gibibyte_is_refused_unread() {
    let file = TempFile::named("sparse");
    std::fs::File::create(&file.0).unwrap().set_len(1 << 40).unwrap();
    refuses_video(&format!("cudaadd operand-location={file}"), &["1 GiB"]);
}

#[case]
fn settings_that_make_no_sense() {
    for mode in ["bandpass", "bandstop"] {
        refuses_video(
            &format!("cudafftfilter mode={mode} cutoff=0.3"),
            &["cutoff-high (0.25) is below cutoff (0.3)"],
        );
    }
    for list in ["<1,two>", "<<1,2>>", "<(double)nan>"] {
        refuses_video(
            &format!("cudaadd channel-values=\"{list}\""),
            &["channel-values", "not a list of numbers"],
        );
    }
}

#[case]
fn the_filter_needs_caps() {
    assert_mentions(
        &Rig::new("cudafftfilter", "cpu").try_push(floats(&[0.0])).unwrap_err(),
        &["without caps", "decoder"],
    );
}

#[case]
fn other_caps_fail_to_link() {
    init();
    let refused = [
        "video/x-h264 ! cudaadd",
        "video/x-raw(memory:GLMemory) ! cudaadd",
        "video/x-raw(memory:NVMM) ! cudafftfilter backend=cpu",
        "audio/x-raw ! cudafftfilter",
        "audio/x-raw ! cudadenoise",
        "audio/x-raw,layout=non-interleaved ! cudaadd",
        "video/x-raw,width=8193 ! cudafftfilter",
        "video/x-raw,format=RGB ! cudafftfilter luma-only=true",
    ];
    for part in refused {
        let error = gst::parse::launch(&format!("fakesrc ! {part} ! fakesink")).expect_err(part);
        assert_mentions(error.message(), &["could not link"]);
    }
}

#[case]
fn what_needs_no_caps_is_refused_at_start() {
    let (text, gif) = (TempFile::with(b"1 2\n3 4\n"), TempFile::with(b"GIF89a"));
    let mut cases = vec![
        ("cudaadd operand-location=/no/such/file".to_owned(), "cannot be read"),
        ("cudaadd flat-location=/no/such/file".into(), "cannot be read"),
        (format!("cudaadd operand-location={text}"), "is text"),
        (format!("cudaadd flat-location={gif}"), "is a GIF"),
        (format!("cudaadd flat-dark-location={gif}"), "Set flat-location"),
        ("cudaadd channel-values=<a>".into(), "not a list of numbers"),
        ("cudafftfilter mask-location=/no/such/file".into(), "cannot be read"),
        ("cudafftfilter mode=bandpass cutoff=0.3 cutoff-high=0.2".into(), "is below"),
        ("cudafftfilter notches=<<0.1,0.1>> psf-size=3".into(), "does not follow"),
        ("cudafft window-location=/no/such/file".into(), "cannot be read"),
        (format!("cudafft window=hann window-location={gif}"), "Unset one"),
        ("cudafft shape=64 size=32".into(), "does not hold"),
        ("cudafft size=many".into(), "size \"many\""),
        ("cudakernel".into(), "no kernel"),
        ("cudakernel location=/no/such/file".into(), "cannot be read"),
        ("cudakernel expression=v parameters=p,a=file:/no/such/file".into(), "cannot be read"),
    ];
    if can_include(nvrtc::is_installed(), "NVRTC") {
        cases.push(("cudakernel source=nonsense".into(), "does not compile"));
    }
    for (element, words) in cases {
        assert_mentions(&Rig::stopped(&element, "auto").start().unwrap_err(), &[words]);
    }
}

#[case]
fn samples_beyond_their_depth() {
    for (format, words) in [
        ("video/x-bayer,format=rggb10le", ["rggb10le", "1023", "as rggb16le"]),
        ("video/x-bayer,format=gbrg12be", ["gbrg12be", "4095", "as gbrg16be"]),
        ("video/x-raw,format=Y444_10LE", ["Y444_10LE", "1023", "a 16-bit format"]),
    ] {
        let mut rig = Rig::new("cudaadd", "cpu");
        rig.set_caps(&format!("{format},width=16,height=8,framerate=1/1").parse().unwrap());
        let mut frame = vec![1; 256 * if format.contains("bayer") { 1 } else { 3 }];
        frame[250..252].fill(0x40);
        assert_mentions(&rig.try_push(gst::Buffer::from_slice(frame)).unwrap_err(), &words);
    }
}

#[case]
fn a_lack_of_memory_on_the_cpu() {
    require(std::env::var_os("RSCUDA_TEST_RUNNER").is_none(), "a process that is not emulated");
    process::alone_on_stand_in(|| {
        let video = "videotestsrc pattern=black ! video/x-raw,format=GRAY8,width=8192,height=8192";
        let bytes = "fakesrc sizetype=fixed sizemax=4096 filltype=zero";
        let pipelines = [
            format!("{video} ! cudadenoise"),
            format!("{video} ! cudafftfilter cutoff=0.001 order=16"),
            format!("{bytes} ! cudafft shape=134217728"),
            format!("{bytes} ! cudafft shape=1024 size=134217728"),
        ]
        .map(|start| pipeline(&format!("{start} backend=cpu ! fakesink")));
        // This starts the threads, whose number differs between machines.
        collect("videotestsrc num-buffers=1 ! cudaadd backend=cpu");
        let sizes = std::fs::read_to_string("/proc/self/statm").unwrap();
        let pages: u64 = sizes.split(' ').next().unwrap().parse().unwrap();
        // SAFETY: these take a constant, and a pointer to a local.
        unsafe {
            let bytes = pages * libc::sysconf(libc::_SC_PAGESIZE) as u64 + (700 << 20);
            libc::setrlimit(libc::RLIMIT_AS, &libc::rlimit { rlim_cur: bytes, rlim_max: bytes });
        }
        for playing in pipelines {
            assert_mentions(&play(&playing).unwrap_err(), &["not enough memory", "MB"]);
        }
    });
}
