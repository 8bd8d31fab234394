//! Taking DER apart without judging what is not needed.
//!
//! The libraries' types for CMS refuse tokens that public authorities send: those with an attribute certificate, or
//! with a fraction of a second. They also sort sets, which changes the bytes that were signed.

use der::asn1::{AnyRef, ObjectIdentifier as Oid};
use der::{Decode, Reader, Sequence, SliceReader, Tag, Tagged};
use x509_cert::spki::AlgorithmIdentifierRef;

/// The members of a sequence, a set or a tagged field, in the order in which they were sent.
pub fn members(of: AnyRef) -> der::Result<Vec<AnyRef>> {
    let mut reader = SliceReader::new(of.value())?;
    let mut members = Vec::new();
    while !reader.is_finished() {
        members.push(AnyRef::decode(&mut reader)?);
    }
    Ok(members)
}

/// The members of something that has exactly `N`.
pub fn exactly<const N: usize>(of: AnyRef) -> der::Result<[AnyRef; N]> {
    members(of)?.try_into().map_err(|_| of.tag().length_error().into())
}

pub fn first(of: AnyRef) -> der::Result<AnyRef> {
    AnyRef::decode(&mut SliceReader::new(of.value())?)
}

/// The optional field `[number]`.
pub fn tagged<'a>(fields: &[AnyRef<'a>], number: u32) -> Option<AnyRef<'a>> {
    let is_wanted = |tag: Tag| tag.is_context_specific() && tag.number().value() == number;
    fields.iter().copied().find(|field| is_wanted(field.tag()))
}

/// The content of a type and a content, such as a ContentInfo, if it has the expected type.
pub fn content_of(pair: AnyRef, expected: Oid) -> der::Result<AnyRef> {
    let [kind, wrapper] = exactly(pair)?;
    if kind.decode_as::<Oid>()? != expected {
        return Err(kind.tag().value_error().into());
    }
    let [content] = exactly(wrapper)?;
    Ok(content)
}

#[derive(Sequence)]
pub struct MessageImprint<'a> {
    pub algorithm: AlgorithmIdentifierRef<'a>,
    #[asn1(type = "OCTET STRING")]
    pub digest: &'a [u8],
}
