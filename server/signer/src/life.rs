//! How long a device's storage and its indexes will last.
use crate::{
    Error, Factory,
    device::Geometry,
    factory::ESEM2,
    image::{ImageArgs, Medium},
};
use std::fmt;

const DAYS_A_YEAR: f64 = 365.25;
const SHORT_YEARS: f64 = 10.0;
const EPOCH_PAYLOAD: usize = 5;

/// An estimate, in years at the expected rates. It displays as one line, with a warning line for each short part.
#[derive(Clone, Copy, Debug)]
pub struct Life {
    pub slots: usize,
    pub key_years: f64,
    pub outbox_years: Option<f64>,
    pub index_years: f64,
    pub entries_per_day: f64,
    pub boots_per_day: f64,
    /// The image is for an AVR whose firmware will want ESEM2's table, and none was asked for.
    pub lacks_table: bool,
}

/// Wear counts erase cycles. A boot is taken to waste a whole epoch, so the estimate errs low.
pub fn life(factory: &Factory, args: &ImageArgs) -> Result<Life, Error> {
    let layout = args.layout()?;
    let slots = layout.keys.size / factory.slot_size(layout.mode, layout.keys)?;
    let endurance = f64::from(args.endurance.unwrap_or(if args.medium == Medium::Eeprom { 100_000 } else { 10_000 }));
    let epoch_length = f64::from(factory.epoch_length);
    let epochs = args.entries_per_day / (epoch_length - 1.0) + args.boots_per_day;
    // Each epoch erases the slot before it, and a boot also erases the slot on either side of its own.
    let slot_erases = epochs + args.boots_per_day * if slots == 2 { 1.0 } else { 2.0 };
    let outbox_years = layout.outbox.map(|outbox| {
        let pages = args.entries_per_day / records_a_page(outbox, args.payload_size.into())?
            + epochs / records_a_page(outbox, EPOCH_PAYLOAD)?
            + args.boots_per_day; // A cut may end a page early.
        Ok::<_, Error>(endurance * (outbox.size / outbox.erase_size) as f64 / pages / DAYS_A_YEAR)
    });
    Ok(Life {
        slots,
        key_years: endurance * slots as f64 / slot_erases / DAYS_A_YEAR,
        outbox_years: outbox_years.transpose()?,
        index_years: f64::from(factory.index_limit) / (epochs * epoch_length) / DAYS_A_YEAR,
        entries_per_day: args.entries_per_day,
        boots_per_day: args.boots_per_day,
        lacks_table: factory.scheme == ESEM2 && args.medium == Medium::Eeprom && args.table_out.is_none(),
    })
}

fn records_a_page(outbox: Geometry, payload: usize) -> Result<f64, Error> {
    let block = usize::from(outbox.write_size);
    let record = 3 * block + 4usize.next_multiple_of(block) + (2 + 60 + payload).next_multiple_of(block);
    match outbox.erase_size / record {
        0 => Err(Error::Settings(format!(
            "a payload of {payload} bytes does not fit an outbox page of {}",
            outbox.erase_size
        ))),
        count => Ok(count as f64),
    }
}

impl Life {
    /// Until the first part runs out.
    pub fn years(&self) -> f64 {
        self.parts().map(|(_, years, _)| years).fold(f64::INFINITY, f64::min)
    }

    pub fn is_short(&self) -> bool {
        self.years() < SHORT_YEARS
    }

    fn parts(&self) -> impl Iterator<Item = (&'static str, f64, &'static str)> {
        [
            Some(("key slots", self.key_years, "lengthen the epoch or enlarge the region")),
            self.outbox_years.map(|years| ("outbox pages", years, "enlarge the outbox, or use the tally mode")),
            Some(("indexes", self.index_years, "raise the index limit")),
        ]
        .into_iter()
        .flatten()
    }
}

fn span(years: f64) -> String {
    match years {
        1000.0.. => "over 1000 years".into(),
        1.0.. => format!("{years:.1} years"),
        _ => format!("{:.1} days", years * DAYS_A_YEAR),
    }
}

impl fmt::Display for Life {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts: Vec<String> = self.parts().map(|(name, years, _)| format!("{name} {}", span(years))).collect();
        write!(f, "Expected life: {} ({})", span(self.years()), parts.join(", "))?;
        write!(f, " at --entries-per-day {} and --boots-per-day {}", self.entries_per_day, self.boots_per_day)?;
        for (name, years, remedy) in self.parts().filter(|&(_, years, _)| years < SHORT_YEARS) {
            write!(f, "\nwarning: the {name} last only {} at these rates; {remedy}", span(years))?;
        }
        if self.lacks_table {
            write!(
                f,
                "\nwarning: without --table-out, build the firmware with SEALTRAIL_ESEM2_TABLE=0, which is slower"
            )?;
        }
        Ok(())
    }
}
