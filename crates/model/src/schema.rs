//! How a table is declared: one struct gives its row type, its columns and their descriptions.

use crate::column::{Column, NULL};
use crate::kind::Kind;
use crate::meaning::Unit;
use crate::rows::RowBlock;
use crate::table::Table;

pub trait Row: Sized + Send + Sync {
    const TABLE: &'static Table;
    fn encode(&self, block: &mut RowBlock);
    /// `columns` holds all of the table's columns.
    fn decode(columns: &[Column], row: usize) -> Self;
}

impl RowBlock {
    pub fn from_rows<R: Row>(rows: &[R]) -> Self {
        let mut block = Self::new(R::TABLE);
        rows.iter().for_each(|row| row.encode(&mut block));
        block
    }
}

/// A row whose first column is `time_ns`.
pub trait TimedRow: Row {
    /// Its table's place in [`crate::tables::TIMED`].
    const INDEX: usize;
}

/// A type that a column can hold.
pub trait Cell: Sized {
    const KIND: Kind;
    const NULLABLE: bool = false;
    fn put(&self, block: &mut RowBlock);
    fn try_get(column: &Column, row: usize) -> Option<Self>;
    /// A null in a required column, as in a file older than the column, reads as zero.
    fn get(column: &Column, row: usize) -> Self;
}

impl<T: Cell> Cell for Option<T> {
    const KIND: Kind = T::KIND;
    const NULLABLE: bool = true;

    #[inline]
    fn put(&self, block: &mut RowBlock) {
        match self {
            Some(value) => value.put(block),
            None => block.put_null(T::KIND),
        }
    }

    fn try_get(column: &Column, row: usize) -> Option<Self> {
        Some(T::try_get(column, row))
    }

    #[inline]
    fn get(column: &Column, row: usize) -> Self {
        T::try_get(column, row)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Address(pub u64);

macro_rules! cell {
    ($type:ty, $kind:expr, $zero:expr, |$value:ident, $block:ident| $put:expr, |$column:ident, $row:ident| $get:expr) => {
        impl $crate::Cell for $type {
            const KIND: $crate::Kind = $kind;

            #[inline]
            fn put(&self, $block: &mut $crate::RowBlock) {
                let $value = self;
                $put
            }

            #[inline]
            fn try_get($column: &$crate::Column, $row: usize) -> Option<Self> {
                $get
            }

            #[inline]
            fn get(column: &$crate::Column, row: usize) -> Self {
                Self::try_get(column, row).unwrap_or($zero)
            }
        }
    };
}
pub(crate) use cell;

macro_rules! id_cell {
    ($id:ty) => {
        $crate::schema::cell!(
            $id,
            $crate::Kind::Id(<$id>::TARGET),
            <$id>::new(0),
            |id, block| block.put_i32(id.index() as i32),
            |column, row| column.int(row).map(|index| <$id>::new(index as usize))
        );
    };
}
pub(crate) use id_cell;

cell!(bool, Kind::Bool, false, |v, block| block.put_i32(i32::from(*v)), |c, row| c.int(row).map(|v| v != 0));
cell!(u16, Kind::Int32, 0, |v, block| block.put_i32(i32::from(*v)), |c, row| c.int(row).map(|v| v as u16));
cell!(i32, Kind::Int32, 0, |v, block| block.put_i32(*v), |c, row| c.int(row).map(|v| v as i32));
cell!(u32, Kind::Int64, 0, |v, block| block.put_i64(i64::from(*v)), |c, row| c.int(row).map(|v| v as u32));
cell!(i64, Kind::Int64, 0, |v, block| block.put_i64(*v), |c, row| c.int(row));
cell!(f64, Kind::Float, 0.0, |v, block| block.put_i64(v.to_bits() as i64), |c, row| c.number(row));
cell!(Address, Kind::Address, Address(NULL as u64), |v, block| block.put_i64(v.0 as i64), |c, row| c
    .int(row)
    .map(|v| Address(v as u64)));
cell!(String, Kind::Text, String::new(), |v, block| block.put_bytes(v.as_bytes()), |c, row| c
    .text(row)
    .map(String::from));
cell!(Vec<u8>, Kind::Bytes, Vec::new(), |v, block| block.put_bytes(v), |c, row| c.bytes(row).map(Vec::from));

/// A field that is called like a keyword is written `r#type`.
pub(crate) const fn column_name(field: &'static str) -> &'static str {
    if let [b'r', b'#', ..] = field.as_bytes() { field.split_at(2).1 } else { field }
}

/// The one of a column's optional declarations that was written, if any.
pub(crate) const fn declared<T: Copy>(written: &[T]) -> Option<T> {
    written.first().copied()
}

/// Stops the build if a number has no unit, or anything else has one.
pub(crate) const fn checked_unit(kind: Kind, unit: Option<Unit>) -> Option<Unit> {
    let is_number = matches!(kind, Kind::Int32 | Kind::Int64 | Kind::Float);
    assert!(
        is_number == unit.is_some(),
        "a number declares its unit, as in `bytes: i64 [Bytes]`; nothing else does"
    );
    unit
}

/// Declares a table. A column is `name: Type [Unit] => Role`, where only numbers have a unit and few columns a role.
/// The doc comments become the descriptions that users see.
macro_rules! table {
    (
        $(#[doc = $doc:literal])+
        $(#[derive($($derive:ident),*)])?
        $row:ident in $name:literal {
            $($(#[doc = $column_doc:literal])+ $column:ident: $type:ty $([$unit:ident])? $(=> $role:ident)?,)+
        }
    ) => {
        $(#[doc = $doc])+
        #[derive(Clone, Debug, PartialEq $($(, $derive)*)?)]
        pub struct $row { $($(#[doc = $column_doc])+ pub $column: $type,)+ }

        impl $crate::Row for $row {
            const TABLE: &'static $crate::Table = &$crate::Table {
                name: $name,
                doc: concat!($($doc),+),
                columns: &[$($crate::ColumnDef {
                    name: $crate::schema::column_name(stringify!($column)),
                    kind: <$type as $crate::Cell>::KIND,
                    unit: $crate::schema::checked_unit(
                        <$type as $crate::Cell>::KIND,
                        $crate::schema::declared(&[$($crate::Unit::$unit)?]),
                    ),
                    role: $crate::schema::declared(&[$($crate::Role::$role)?]),
                    nullable: <$type as $crate::Cell>::NULLABLE,
                    doc: concat!($($column_doc),+),
                }),+],
            };

            #[inline]
            fn encode(&self, block: &mut $crate::RowBlock) {
                $($crate::Cell::put(&self.$column, block);)+
            }

            #[inline]
            fn decode(columns: &[$crate::Column], row: usize) -> Self {
                let mut position = 0;
                let mut next = || {
                    position += 1;
                    &columns[position - 1]
                };
                Self { $($column: $crate::Cell::get(next(), row),)+ }
            }
        }
    };
}
pub(crate) use table;
