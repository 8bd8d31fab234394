//! Maps an SGXS image into ordinary memory. It isolates nothing: the host can read every secret.

use std::ffi::c_void;
use std::path::Path;
use std::{fs, io, ptr};

use anyhow::{Context, Result, ensure};
use sgx_isa::{Attributes, AttributesFlags, Miscselect, PageType, Report, Sigstruct};
use sgxs::loader::{Load, Mapping, MappingInfo, Tcs};
use sgxs::sgxs::{PageReader, SgxsRead};
use sha2::{Digest, Sha256};

use super::instructions::{self, Processor, TCS_ENTRY, TCS_GS_BASE};

const PAGE: usize = 4096;

pub struct SoftwareLoader {
    mrenclave: [u8; 32],
    secret: [u8; 32],
}

impl SoftwareLoader {
    pub fn new(image: &Path, secret_file: &Path) -> Result<Self> {
        let secret = fs::read(secret_file).with_context(|| format!("cannot read {}", secret_file.display()))?;
        Ok(Self { mrenclave: super::sign::measure(image)?.hash(), secret: Sha256::digest(secret).into() })
    }
}

impl Load for SoftwareLoader {
    type MappingInfo = Region;
    type Tcs = Thread;

    fn load<R: SgxsRead>(
        &mut self,
        image: &mut R,
        signature: &Sigstruct,
        mut attributes: Attributes,
        miscselect: Miscselect,
    ) -> Result<Mapping<Self>> {
        ensure!(signature.enclavehash == self.mrenclave, "the .sig file belongs to another image");
        let (info, mut pages) = PageReader::new(image)?;
        let region = Region::reserve(usize::try_from(info.ecreate.size)?)?;
        let mut threads = Vec::new();
        while let Some((page, chunks, mut content)) = pages.read_page()? {
            let offset = usize::try_from(page.offset)?;
            let flags = page.secinfo.flags;
            // SECINFO's R, W and X are the bits of PROT_READ, PROT_WRITE and PROT_EXEC.
            let mut protection = (flags.bits() & 7) as i32;
            if flags.page_type() == PageType::Tcs as u8 {
                make_absolute(&mut content, region.base)?;
                threads.push(Thread(region.base + offset));
                protection = libc::PROT_READ;
            }
            region.add_page(offset, (chunks.0 != 0).then_some(&content), protection)?;
        }
        ensure!(!threads.is_empty(), "the image has no thread");

        attributes.flags |= AttributesFlags::INIT;
        let report = Report {
            miscselect,
            attributes,
            mrenclave: self.mrenclave,
            mrsigner: Sha256::digest(signature.modulus).into(),
            isvprodid: signature.isvprodid,
            isvsvn: signature.isvsvn,
            ..Report::default()
        };
        let enclave = region.base..region.base + region.size;
        instructions::emulate(Processor { enclave, secret: self.secret, report })?;
        Ok(Mapping { info: region, tcss: threads })
    }
}

/// Turns the two offsets that entering needs into addresses.
fn make_absolute(tcs: &mut [u8; PAGE], base: usize) -> Result<()> {
    for at in [TCS_ENTRY, TCS_GS_BASE] {
        let field = &mut tcs[at..at + 8];
        let address = usize::from_le_bytes(field.try_into()?).checked_add(base).context("a TCS is malformed")?;
        field.copy_from_slice(&address.to_le_bytes());
    }
    Ok(())
}

/// The enclave's address range, which stays mapped for the life of the process.
#[derive(Debug)]
pub struct Region {
    base: usize,
    size: usize,
}

impl Region {
    /// As on SGX, the base is a multiple of the size.
    fn reserve(size: usize) -> Result<Self> {
        ensure!(size.is_power_of_two() && (PAGE..=1 << 40).contains(&size), "the image has a bad size");
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        // SAFETY: a new anonymous mapping at an address that the kernel picks.
        let start = unsafe { libc::mmap(ptr::null_mut(), 2 * size, libc::PROT_NONE, flags, -1, 0) };
        ensure!(start != libc::MAP_FAILED, "cannot reserve the enclave's memory: {}", io::Error::last_os_error());
        Ok(Self { base: (start as usize).next_multiple_of(size), size })
    }

    /// A page without content stays untouched, so an unused heap costs no memory.
    fn add_page(&self, offset: usize, content: Option<&[u8; PAGE]>, protection: i32) -> Result<()> {
        ensure!(offset < self.size && offset.is_multiple_of(PAGE), "a page lies outside the enclave");
        if let Some(content) = content {
            self.protect(offset, libc::PROT_READ | libc::PROT_WRITE)?;
            // SAFETY: the page is inside the region and has just been made writable.
            unsafe { ((self.base + offset) as *mut [u8; PAGE]).write(*content) };
        }
        self.protect(offset, protection)
    }

    fn protect(&self, offset: usize, protection: i32) -> Result<()> {
        // SAFETY: the page is inside the region, which nothing else uses.
        let status = unsafe { libc::mprotect((self.base + offset) as *mut c_void, PAGE, protection) };
        ensure!(status == 0, "cannot protect a page: {}", io::Error::last_os_error());
        Ok(())
    }
}

impl MappingInfo for Region {
    fn address(&self) -> *mut c_void {
        self.base as *mut c_void
    }

    fn size(&self) -> usize {
        self.size
    }
}

/// The address of a thread control structure.
#[derive(Debug)]
pub struct Thread(usize);

impl Tcs for Thread {
    fn address(&self) -> *mut c_void {
        self.0 as *mut c_void
    }
}
