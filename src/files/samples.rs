//! A file as samples of a stream's own type: raw, `.npy` or WAV.

use npyz::TypeChar;

use super::picture::LARGEST_FRACTION;
use super::signatures::{Contents, Kind};
use super::wav::Wav;
use super::{MOST_BYTES, NamedFile, npy};
use crate::failure::Result;
use crate::headroom;
use crate::layout::SampleType;

#[derive(Clone, Copy)]
pub struct Audio {
    pub rate: u32,
    pub channels: usize,
}

impl NamedFile<'_> {
    /// Refuses what no caps could make usable, as far as its header shows that.
    pub fn check(&self) -> Result<()> {
        match self.identify()? {
            None => self.refuse_text(&self.start()?),
            Some(Kind { contents: Contents::Npy, .. }) => self.npy_header().map(drop),
            Some(Kind { contents: Contents::Wav, .. }) => Wav::open(self).map(drop),
            Some(_) => self.check_picture_header(),
        }
    }

    /// Little-endian. With `audio`, the file's channels and rate must be those.
    pub fn samples(&self, sample_type: SampleType, audio: Option<Audio>) -> Result<Vec<u8>> {
        let Some(kind) = self.identify()? else { return self.read_raw() };
        match kind.contents {
            Contents::Npy => self.npy_samples(sample_type, audio),
            Contents::Wav => self.wav_samples(sample_type, audio),
            _ => Err(self
                .problem(format_args!("is {}. Convert it to raw samples, .npy or WAV", kind.name))),
        }
    }

    fn npy_samples(&self, sample_type: SampleType, audio: Option<Audio>) -> Result<Vec<u8>> {
        let array = npy::Array::read(self)?;
        let Some(Audio { channels, .. }) = audio else {
            return self.encode(array.values(), sample_type);
        };
        if !matches!((&array.shape[..], channels), ([_], 1))
            && !matches!(array.shape[..], [_, last] if last == channels)
        {
            return Err(self.problem(format_args!(
                "has the shape {:?}, but the audio needs [samples, {channels}]. Transpose or stack its channels",
                array.shape
            )));
        }
        // Libraries hold sound as 16-bit or 32-bit PCM, or as floats from -1 to 1.
        let full_scale = match array.kind {
            (TypeChar::Int, 2) => 32768.0,
            (TypeChar::Int, 4) if sample_type != SampleType::S16 => 2_f64.powi(31),
            (TypeChar::Float, _) if array.values().all(|value| value.abs() <= LARGEST_FRACTION) => {
                1.0
            }
            _ => return self.encode(array.values(), sample_type),
        };
        self.encode(array.values().map(|value| level(value / full_scale, sample_type)), sample_type)
    }

    fn wav_samples(&self, sample_type: SampleType, audio: Option<Audio>) -> Result<Vec<u8>> {
        let wav @ Wav { channels, rate, .. } = Wav::open(self)?;
        if let Some(audio) = audio.filter(|audio| (audio.channels, audio.rate) != (channels, rate))
        {
            return Err(self.problem(format_args!(
                "has {channels} channels at {rate} Hz, but the audio has {} at {} Hz. Convert one of them",
                audio.channels, audio.rate
            )));
        }
        self.encode(wav.shares(self)?.map(|share| level(share, sample_type)), sample_type)
    }

    fn encode(
        &self,
        values: impl ExactSizeIterator<Item = f64>,
        sample_type: SampleType,
    ) -> Result<Vec<u8>> {
        let (name, (lowest, highest)) = (sample_type.name(), sample_type.limits());
        if (values.len() * sample_type.bytes()) as u64 > MOST_BYTES {
            return Err(self.problem(format_args!("is over the limit of 1 GiB as {name}")));
        }
        headroom::require(values.len() * sample_type.bytes())?;
        let mut bytes = Vec::with_capacity(values.len() * sample_type.bytes());
        for value in values {
            match sample_type {
                SampleType::F32 => bytes.extend((value as f32).to_le_bytes()),
                SampleType::F64 => bytes.extend(value.to_le_bytes()),
                _ if (lowest..=highest).contains(&value.round_ties_even()) => {
                    bytes.extend(
                        &(value.round_ties_even() as i64).to_le_bytes()[..sample_type.bytes()],
                    );
                }
                _ => {
                    return Err(self.problem(format_args!(
                        "holds {value}, which does not fit {name}. Check sample-format or the caps"
                    )));
                }
            }
        }
        Ok(bytes)
    }
}

/// The sample for a share of full scale, from -1 to 1.
fn level(share: f64, sample_type: SampleType) -> f64 {
    if sample_type.is_float() {
        return share;
    }
    let (lowest, highest) = sample_type.limits();
    let half = (highest + 1.0 - lowest) / 2.0;
    (lowest + half + share * half).clamp(lowest, highest)
}
