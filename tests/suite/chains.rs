//! Frames in system memory that stay on the device between our elements.

use std::sync::{Arc, Mutex};

use crate::support::process::{alone, alone_as, alone_where_frames_are_copied, in_forked_child};
use crate::support::*;

const FIRST: &str = "cudaadd name=first backend=cuda value=1";
const SECOND: &str = "cudaadd backend=cuda value=2";

fn source(frames: usize, format: &str) -> String {
    format!(
        "videotestsrc pattern=ball background-color=0xff406080 num-buffers={frames} ! video/x-raw,format={format},width=62,height=48"
    )
}

fn frames(samples: &[gst::Sample]) -> Vec<Frame> {
    samples.iter().map(Frame::from_sample).collect()
}

/// The frames that `elements` make of the source on the CPU.
fn expected(count: usize, format: &str, elements: &str) -> Vec<Frame> {
    frames(&collect(&format!("{} ! {}", source(count, format), elements.replace("=cuda", "=cpu"))))
}

/// Frames uploaded and downloaded by `work`.
fn trips(frame_bytes: i64, work: impl FnOnce()) -> [i64; 2] {
    init();
    let count = || ["bytes uploaded", "bytes downloaded"].map(driver::count);
    let before = count();
    work();
    let after = count();
    [0, 1].map(|way| (after[way] - before[way]) / frame_bytes)
}

/// Calls `probe` with each buffer that leaves the element named `first`.
fn probed(
    description: &str,
    probe: impl Fn(&mut gst::Buffer) + Send + Sync + 'static,
) -> Vec<Frame> {
    let pipeline = pipeline(&format!("{description} ! appsink name=sink sync=false"));
    let pad = pipeline.by_name("first").unwrap().static_pad("src").unwrap();
    pad.add_probe(gst::PadProbeType::BUFFER, move |_, info| {
        probe(info.buffer_mut().unwrap());
        gst::PadProbeReturn::Ok
    });
    frames(&collect_from(&pipeline))
}

#[case]
fn a_chain_gives_what_its_elements_give_one_by_one() {
    let elements =
        ["cudafftfilter", "cudadenoise sigma=4 lookahead=1", "cudaadd value=3", "cudacombine"]
            .map(|element| format!("{element} backend=cuda"));
    for format in ["NV12", "RGB", "I420_10LE", "GRAY16_BE"] {
        let [chained, apart] = [" ! queue ! ", " ! identity drop-allocation=true ! "].map(|link| {
            frames(&collect(&format!("{} ! {}", source(4, format), elements.join(link))))
        });
        assert!(chained.len() == 4 && chained == apart, "{format}");
    }
}

/// The first element of each only uploads, and the last only downloads.
#[case]
fn frames_large_enough_to_go_in_bands() {
    let source =
        "videotestsrc pattern=snow num-buffers=1 ! video/x-raw,format=NV12,width=1600,height=1000";
    for elements in [
        ["cudafftfilter", "cudaadd value=3"],
        ["cudacombine", "cudafftfilter mode=highpass cutoff=0.05"],
    ] {
        let elements = elements.map(|element| format!("{element} backend=cuda"));
        let [chained, apart] = [" ! ", " ! identity drop-allocation=true ! "]
            .map(|link| frames(&collect(&format!("{source} ! {}", elements.join(link)))));
        assert!(chained.len() == 1 && chained == apart, "{elements:?}");
    }
}

#[case]
fn a_frame_crosses_once_each_way_on_any_board() {
    for board in ["large", "nano"] {
        alone_as(board, &[(driver::VARIABLE, "stand-in"), ("STAND_IN_BOARD", board)], || {
            let elements =
                format!("{FIRST} ! queue ! cudacombine backend=cuda ! video/x-raw ! {SECOND}");
            let right = expected(6, "NV12", &elements);
            let run = || {
                assert!(frames(&collect(&format!("{} ! {elements}", source(6, "NV12")))) == right)
            };
            assert_eq!(trips(62 * 72, run), [6, 6]);
            driver::assert_nothing_is_allocated();
        });
    }
}

#[case]
fn so_do_large_arrays() {
    alone_where_frames_are_copied(|| {
        const BLOCK: usize = 1 << 18;
        let numbers: Vec<_> = (0..BLOCK).map(|number| number as f32).collect();
        let (input, output) = (TempFile::with(&float_bytes(&numbers)), TempFile::named("out"));
        let description = format!(
            "filesrc location={input} blocksize={BLOCK} ! application/octet-stream ! {FIRST} ! queue ! {SECOND} ! filesink location={output}"
        );
        assert_eq!(trips(BLOCK as i64, || play(&pipeline(&description)).unwrap()), [4, 4]);
        let sums: Vec<_> = numbers.iter().map(|number| number + 3.0).collect();
        assert!(std::fs::read(&output.0).unwrap() == float_bytes(&sums));
    });
}

#[case]
fn so_do_small_spectra() {
    alone_where_frames_are_copied(|| {
        crate::fft::require_cufft();
        let input = TempFile::with(&float_bytes(&[1.0; 5 * 64]));
        let forward = format!("filesrc location={input} blocksize=256 ! cudafft shape=64");
        let back = "cudafft direction=inverse ! cudaadd value=1 ! fakesink";
        for (description, uploads) in [
            (format!("{forward} ! {back}"), 5),
            (
                format!(
                    "cudacombine name=c operation=correlate ! {back} {forward} ! c. {forward} ! c."
                ),
                10,
            ),
        ] {
            assert_eq!(trips(256, || play(&pipeline(&description)).unwrap()), [uploads, 5]);
        }
    });
}

#[case]
fn a_probe_reads_the_right_bytes_and_its_writes_count() {
    let description = format!("{} ! {FIRST} ! queue ! {SECOND}", source(40, "GRAY8"));
    let (between, seen) = (expected(40, "GRAY8", FIRST), Arc::new(Mutex::new(Vec::new())));
    let (info, kept) = (between[0].info.clone(), seen.clone());
    let outputs = probed(&description, move |buffer| {
        kept.lock().unwrap().push(Frame::from_buffer(&info, buffer));
        buffer.make_mut().map_writable().unwrap()[0] = 40;
    });
    assert!(*seen.lock().unwrap() == between);
    for (output, between) in outputs.iter().zip(&between) {
        let level = |_, x, y| if (x, y) == (0, 0) { 42.0 } else { between.at(0, x, y) + 2.0 };
        output.assert_same(&Frame::new(&between.info, level), "after a write");
    }
}

/// GStreamer forbids that, but drawing on a frame in a pad probe is often done this way.
#[case]
fn a_write_through_a_map_for_reading_counts_too() {
    let outputs = probed(&format!("{} ! {FIRST} ! {SECOND}", source(3, "GRAY8")), |buffer| {
        // SAFETY: the byte is mapped, and only this thread is using the buffer.
        unsafe { buffer.map_readable().unwrap().as_ptr().cast_mut().write_volatile(40) };
    });
    assert!(outputs.len() == 3 && outputs.iter().all(|output| output.at(0, 0, 0) == 42.0));
}

#[case]
fn a_kept_buffer_can_be_read_after_the_pipeline_has_gone_but_not_after_a_fork() {
    alone(|| {
        let buffers = Arc::new(Mutex::new(Vec::new()));
        let kept = buffers.clone();
        probed(&format!("{} ! {FIRST} ! {SECOND}", source(3, "NV12")), move |buffer| {
            kept.lock().unwrap().push(buffer.clone())
        });
        let (buffers, right) =
            (std::mem::take(&mut *buffers.lock().unwrap()), expected(3, "NV12", FIRST));
        let is_right = |index: usize| {
            Frame::from_buffer(&right[0].info, &buffers[index].copy_deep().unwrap()) == right[index]
        };
        assert!(is_right(0));
        in_forked_child(|| assert!(is_right(0) && buffers[1].map_readable().is_err()));
        std::thread::scope(|scope| {
            let readers = [1, 1, 2, 2].map(|index| scope.spawn(move || is_right(index)));
            assert!(readers.into_iter().all(|reader| reader.join().unwrap()));
        });
    });
}

#[case]
fn a_tee_hands_over_only_if_every_branch_is_ours() {
    alone_where_frames_are_copied(|| {
        let right = expected(5, "GRAY8", &format!("{FIRST} ! {SECOND}"));
        for (branch, expected) in [(SECOND, [5, 10]), ("identity", [10, 10])] {
            let description = format!(
                "{} ! {FIRST} ! tee name=t ! queue ! {branch} ! fakesink t. ! queue ! {SECOND}",
                source(5, "GRAY8")
            );
            let run = || assert!(frames(&collect(&description)) == right);
            assert_eq!(trips(62 * 48, run), expected, "{branch}");
        }
    });
}

#[case]
fn an_element_on_the_cpu_or_on_another_gpu_gets_the_right_frames() {
    alone_as("two", &[(driver::VARIABLE, "stand-in"), ("STAND_IN_DEVICES", "2")], || {
        let right = expected(5, "NV12", &format!("{FIRST} ! {SECOND}"));
        for settings in ["backend=cpu", "cuda-device-id=1"] {
            let description = format!("{} ! {FIRST} ! {SECOND} {settings}", source(5, "NV12"));
            assert!(frames(&collect(&description)) == right, "{settings}");
        }
    });
}

#[case]
fn frames_that_pile_up_do_not_fill_the_gpu() {
    alone_where_frames_are_copied(|| {
        const FRAME: i64 = 8192 * 8192;
        let (buffers, pipeline) = (
            Mutex::new(Vec::new()),
            pipeline(
                "videotestsrc pattern=black num-buffers=7 ! video/x-raw,format=GRAY8,width=8192,height=8192 \
                 ! cudacombine name=first backend=cuda ! cudaadd backend=cuda ! fakesink async=false",
            ),
        );
        let (most, pad) =
            (Arc::new(Mutex::new(0)), pipeline.by_name("first").unwrap().static_pad("src"));
        let seen = most.clone();
        pad.unwrap().add_probe(gst::PadProbeType::BUFFER, move |_, info| {
            buffers.lock().unwrap().push(info.buffer().cloned());
            *seen.lock().unwrap() = driver::count("live device bytes") / FRAME;
            gst::PadProbeReturn::Drop
        });
        play(&pipeline).unwrap();
        // Four frames, and the copies of one input and one output.
        assert_eq!(*most.lock().unwrap(), 6);
    });
}
