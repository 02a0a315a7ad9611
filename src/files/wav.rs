//! WAV and RF64 files of PCM or floats.

use std::fs::File;
use std::io::BufReader;

use waveadapter::WavReader;

use super::NamedFile;
use crate::failure::Result;
use crate::headroom;

const PCM: u16 = 1;
const FLOATS: u16 = 3;

/// From a stored sample to its share of full scale.
type Decode = fn(&[u8]) -> f64;

pub struct Wav {
    pub channels: usize,
    pub rate: u32,
    reader: WavReader<BufReader<File>>,
    sample_bytes: usize,
    decode: Decode,
}

/// A sample of any depth fills its bytes from the top, so 12 bits read as 16 and 20 as 24.
fn signed(bytes: &[u8]) -> f64 {
    let mut word = [0; 4];
    word[4 - bytes.len()..].copy_from_slice(bytes);
    f64::from(i32::from_le_bytes(word)) / 2_f64.powi(31)
}

impl Wav {
    /// Reads the header alone.
    pub fn open(file: &NamedFile) -> Result<Self> {
        let reader = WavReader::new(file.open()?).map_err(|error| file.damaged(error))?;
        let (format, channels) = (reader.params().fmt.clone(), reader.channels());
        let code = format.sub_format().map_or(format.format_code, |id| id[0].into());
        let sample_bytes = format.frame_bytes().checked_div(channels).unwrap_or(0);
        let decode: Decode = match (code, sample_bytes) {
            (PCM, 1) => |bytes| f64::from(bytes[0]) / 128.0 - 1.0,
            // ALSA's S24_LE, which breaks that rule.
            (PCM, 4) if format.bits_per_sample == 24 => |bytes| signed(&bytes[..3]),
            (PCM, 2..=4) => signed,
            (FLOATS, 4) => |bytes| f32::from_le_bytes(bytes.as_chunks().0[0]).into(),
            (FLOATS, 8) => |bytes| f64::from_le_bytes(bytes.as_chunks().0[0]),
            _ => {
                return Err(file.problem(format_args!(
                    "is a kind of WAV file that cannot be read (format {code}, with {} bits). Save it as PCM or floats",
                    format.bits_per_sample
                )));
            }
        };
        let params = reader.params();
        if !params.length_is_unknown()
            && params.data_length > file.bytes.saturating_sub(params.data_offset)
        {
            return Err(file.damaged("it has fewer samples than its header says"));
        }
        Ok(Self { channels, rate: format.sample_rate, reader, sample_bytes, decode })
    }

    /// Its samples, from -1 to 1.
    pub fn shares(mut self, file: &NamedFile) -> Result<impl ExactSizeIterator<Item = f64>> {
        // The reader's vector doubles as it grows.
        headroom::require(2 * file.bytes as usize)?;
        let data = self.reader.read_raw_all().map_err(|error| file.damaged(error))?;
        let Self { sample_bytes, decode, .. } = self;
        let share =
            move |index: usize, data: &[u8]| decode(&data[index * sample_bytes..][..sample_bytes]);
        Ok((0..data.len() / sample_bytes).map(move |index| share(index, &data)))
    }
}
