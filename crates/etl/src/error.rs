#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the ETL header of {file} is cut short or damaged")]
    NoHeader { file: String },
    #[error(
        "{file} has an unsupported compression, {format}. On Windows, `wpr -merge` writes it without any"
    )]
    Compression { file: String, format: &'static str },
    #[error("cannot read {file} at offset {offset}: {cause}")]
    Read { file: String, offset: u64, cause: std::io::Error },
    #[error(
        "{file} holds some of the same data as {other}, which would be counted twice. Give only one of them"
    )]
    SameRecords { file: String, other: String },
}
