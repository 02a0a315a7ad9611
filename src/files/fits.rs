//! FITS pictures, with their rows in the file's order.

use fitsio_pure::hdu::{Hdu, HduInfo, parse_fits};
use fitsio_pure::image::{extract_bscale_bzero, read_image_physical_f32};

use super::NamedFile;
use super::picture::{CheckSize, Picture, Scale, interleaved};
use crate::failure::Result;

/// Its `BITPIX` and its sides, the width first, if it has a picture.
fn picture_in(unit: &Hdu) -> Option<(i64, &[usize])> {
    match &unit.info {
        HduInfo::Primary { bitpix, naxes }
        | HduInfo::Image { bitpix, naxes }
        | HduInfo::CompressedImage { zbitpix: bitpix, znaxes: naxes, .. } => {
            (naxes.len() >= 2).then_some((*bitpix, naxes))
        }
        _ => None,
    }
}

/// The first picture. Those of other names that may follow it are its masks and uncertainties.
pub fn read(file: &NamedFile, check_size: CheckSize) -> Result<Picture> {
    let bytes = file.read()?;
    let units = parse_fits(&bytes).map_err(|error| file.damaged(error))?.hdus;
    let mut pictures = units.iter().filter_map(|unit| Some((unit, picture_in(unit)?)));
    let (unit, (bits, sides)) =
        pictures.next().ok_or_else(|| file.problem("is a FITS file with no picture in it"))?;
    let name_of = |unit: &Hdu| {
        unit.cards
            .iter()
            .find(|card| card.keyword_str() == "EXTNAME")
            .map(|card| card.value.clone())
    };
    let alike = 1 + pictures.filter(|(other, _)| name_of(other) == name_of(unit)).count();
    let planes = sides[2..].iter().fold(1_usize, |all, side| all.saturating_mul(*side));
    if alike > 1 || !matches!(planes, 1 | 3) {
        return Err(file.several_pictures(planes.saturating_mul(alike)));
    }
    check_size([sides[0], sides[1]])?;

    let samples = read_image_physical_f32(&bytes, unit).map_err(|error| file.damaged(error))?;
    let scale = match (bits, extract_bscale_bzero(&unit.cards)) {
        (8, (1.0, 0.0)) => Scale::Bits(255.0),
        // FITS has no unsigned words, and this is how it stores them.
        (16, (1.0, 32768.0)) => Scale::Bits(65535.0),
        (1.., (1.0, _)) => Scale::Levels,
        _ => Scale::Floats,
    };
    Ok(Picture::from_samples([sides[0], sides[1]], &interleaved(&samples, planes), planes, scale))
}
