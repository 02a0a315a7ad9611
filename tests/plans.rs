//! Plans that are plain data, tested without an element. They are here so that the library is compiled only once.

use gstrscuda::elements::fftfilter::filter::plan::{
    Band, Method, Notch, Remainder, Response, Slope, Tiling,
};
use gstrscuda::elements::kernel::plan::Program;

#[test]
fn the_usual_sizes_are_transformed_whole_once_margins_cost_more() {
    let method = |extent, reach| Method::cheapest(extent, [reach; 2], Remainder::EVERYWHERE);
    for extent in [[640, 360], [960, 540], [1280, 720], [1920, 540], [1080, 1920], [3840, 2160]] {
        assert!(matches!(method(extent, 8), Method::Tiles(_)), "{extent:?}");
        assert_eq!(method(extent, 500), Method::Cosine(Slices::ALL), "{extent:?}");
    }
    assert!(matches!(method([1920, 1081], 5000), Method::Chirps(_)));
}

#[test]
fn the_columns_that_are_left_out_have_the_constant_gain() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..300 {
        let mut notch =
            || Notch { fx: random.f64() - 0.5, fy: 0.0, width: 0.001 + 0.01 * random.f64() };
        let band = Band::Notches { shape: Slope::Gaussian, notches: vec![notch(), notch()] };
        let response = Response { band, pass_gain: 2.0, stop_gain: -1.0 };
        let width = random.choice([360, 540, 1080, 1920, 4096, 77, 2448]).unwrap();
        let (step, reach) = (random.usize(1..3), random.choice([60, 5000]).unwrap());
        let method =
            Method::cheapest([width, 1080], [reach; 2], Remainder::new(&response, step, 65535));
        let (columns, period) = match &method {
            Method::Tiles(tiling) => (tiling.x.size, tiling.x.size),
            _ => (width, 2 * width),
        };
        let portion = method.portion(width);
        for column in (0..columns).filter(|x| !portion.columns.iter().any(|run| run.contains(x))) {
            let fx = column.min(period - column) as f64 / (period * step) as f64;
            let levels =
                65535.0 * (response.with_gains(response.band.at(fx, 0.0)).re - portion.own);
            assert!(levels.abs() <= 1.0 / 64.0, "column {column} of {method:?} for {response:?}");
        }
    }
}

#[test]
fn tiles_cover_the_picture_with_enough_margin() {
    for extent in (1..200).chain([1080, 1081, 2160, 8191, 8192]) {
        for reach in [0, 1, 8, 31, 64, 700, 2047] {
            let options: Vec<_> = Tiling::options([extent; 2], [reach; 2], Slices::ALL).collect();
            assert!(!options.is_empty());
            for axis in options.iter().flat_map(|tiling| [tiling.x, tiling.y]) {
                assert!(axis.count * axis.kept >= extent);
                assert!((axis.count - 1) * axis.kept < extent);
                assert!(axis.margin >= reach && axis.size - axis.kept - axis.margin >= reach);
            }
        }
    }
}

#[test]
fn a_band_reads_only_rows_that_have_arrived() {
    let height = 1081;
    for tiling in Tiling::options([64, height], [9, 9], Slices::ALL) {
        for rows in 0..height {
            let pair_rows = tiling.pair_rows_within(rows, height);
            if pair_rows > 0 {
                let end = tiling.y.start(2 * pair_rows - 1) + tiling.y.size as isize;
                assert!(end <= rows as isize, "{tiling:?} at {rows}");
            }
        }
    }
}

const PTX: &str = "// .entry not_this()\n.version 6.3\n/* nor .entry this() */ .visible .entry one(\r\n\
    .param .u8 a, .param .u64 b,\n.param .f32 c, .param .align 16 .b8 d[32], .param .u64 e)\n.maxntid 1,1,1\n\
    { ld.param.u64 \t%rd1, [b]; ld.param.u64 %rd10, [e]; cvta.to.global.u64 \t%rd2, %rd1; }\n.entry two { ret; }";

#[test]
fn offsets_and_kinds() {
    let kernels = Program::from_ptx(PTX).unwrap().kernels;
    let described: Vec<_> = kernels.iter().map(ToString::to_string).collect();
    assert_eq!(
        described,
        ["one(8-bit integer, pointer, float, 32-byte struct, 64-bit integer)", "two()"]
    );
    assert_eq!(
        kernels[0].parameters.iter().map(|p| p.offset).collect::<Vec<_>>(),
        [0, 8, 16, 32, 64]
    );
}

#[test]
fn a_cut_off_parameter_list_is_refused_wherever_it_ends() {
    let list = PTX.find("one(").unwrap() + 4..PTX.find("e)").unwrap() + 2;
    for end in 0..PTX.len() {
        let result = Program::from_ptx(&PTX[..end]);
        assert!(result.is_err() || !list.contains(&end), "{end}");
    }
}
