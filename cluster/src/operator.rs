//! The one operator that Ballista runs for us, and how it travels.
//!
//! Its child holds the work items, one in each partition. That is what lets Ballista split it: a
//! leaf of our own would be repeated whole by every task. What an item writes comes out as rows of
//! bytes under the item's number. A last row says why it failed, if it did.

use std::fmt;
use std::io::{self, Write};
use std::sync::Arc;

use ballista_core::serde::BallistaPhysicalExtensionCodec;
use datafusion::arrow::array::{AsArray, BinaryArray, BooleanArray, RecordBatch, UInt64Array};
use datafusion::arrow::buffer::{Buffer, OffsetBuffer};
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef, UInt64Type};
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{DataFusionError, Result, exec_datafusion_err};
use datafusion::datasource::memory::MemorySourceConfig;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_plan::stream::RecordBatchReceiverStreamBuilder;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties};
use datafusion_proto::physical_plan::{PhysicalExtensionCodec, PhysicalProtoConverterExtension};
use futures_util::TryStreamExt;
use tokio::sync::mpsc::Sender;

use crate::workshop::Workshop;

/// Ballista's own operators are Protocol Buffers, which never begin with a zero.
const MARK: &[u8] = b"\0numdip";
/// Well below Ballista's limit on a message.
const ROW_BYTES: usize = 1 << 20;

fn schema() -> SchemaRef {
    Schema::new(vec![
        Field::new("item", DataType::UInt64, false),
        Field::new("bytes", DataType::Binary, false),
        Field::new("is_last", DataType::Boolean, false),
    ])
    .into()
}

fn batch_of(item: usize, bytes: Vec<u8>, is_last: bool) -> Result<RecordBatch> {
    let bytes = BinaryArray::new(OffsetBuffer::from_lengths([bytes.len()]), bytes.into(), None);
    let (item, is_last) = (UInt64Array::from(vec![item as u64]), BooleanArray::from(vec![is_last]));
    Ok(RecordBatch::try_new(schema(), vec![Arc::new(item), Arc::new(bytes), Arc::new(is_last)])?)
}

/// What one row says of its item.
pub enum Said {
    Bytes(Buffer),
    End(Result<(), String>),
}

/// A batch's rows, each with its item's number.
pub fn rows(batch: &RecordBatch) -> impl Iterator<Item = (usize, Said)> {
    let (items, bytes) =
        (batch.column(0).as_primitive::<UInt64Type>(), batch.column(1).as_binary::<i32>());
    (0..batch.num_rows()).map(move |row| {
        let (start, text) = (bytes.value_offsets()[row] as usize, bytes.value(row));
        let said = match batch.column(2).as_boolean().value(row) {
            false => Said::Bytes(bytes.values().slice_with_length(start, text.len())),
            true if text.is_empty() => Said::End(Ok(())),
            true => Said::End(Err(String::from_utf8_lossy(text).into())),
        };
        (items.value(row) as usize, said)
    })
}

/// The plan that does a job to some items, each of which has its number.
pub fn plan<'a>(
    job: Arc<[u8]>,
    items: impl Iterator<Item = (usize, &'a [u8])>,
) -> Result<Arc<dyn ExecutionPlan>> {
    let partitions = items
        .map(|(number, item)| Ok(vec![batch_of(number, item.into(), false)?]))
        .collect::<Result<Vec<_>>>()?;
    Ok(Arc::new(Work {
        job,
        items: MemorySourceConfig::try_new_exec(&partitions, schema(), None)?,
        workshop: None,
    }))
}

#[derive(Clone)]
struct Work {
    job: Arc<[u8]>,
    items: Arc<dyn ExecutionPlan>,
    /// Only a worker has one.
    workshop: Option<Arc<Workshop>>,
}

/// Says nothing of the job, which may name subscribers.
impl fmt::Debug for Work {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(self.name())
    }
}

impl DisplayAs for Work {
    fn fmt_as(&self, _: DisplayFormatType, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(self.name())
    }
}

impl ExecutionPlan for Work {
    fn name(&self) -> &str {
        "NumdipExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.items.properties()
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        vec![&self.items]
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(
        self: Arc<Self>,
        children: Vec<Arc<dyn ExecutionPlan>>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(Arc::new(Self { items: Arc::clone(&children[0]), ..Self::clone(&self) }))
    }

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let workshop =
            self.workshop.clone().ok_or_else(|| exec_datafusion_err!("this is no worker"))?;
        let (job, items) = (Arc::clone(&self.job), self.items.execute(partition, context)?);
        let mut results = RecordBatchReceiverStreamBuilder::new(schema(), 2);
        let sender = results.tx();
        results.spawn(async move {
            let batches: Vec<_> = items.try_collect().await?;
            let work = move || {
                batches.iter().flat_map(rows).try_for_each(|(item, said)| {
                    let Said::Bytes(order) = said else { return Ok(()) };
                    let mut out = Rows { item, sender: &sender, row: Vec::new() };
                    // Ballista tries again after this kind of error, and after no other.
                    let done = workshop.run(&job, &order, &mut out);
                    let why = done.map_err(DataFusionError::IoError)?.err();
                    out.flush()?;
                    Ok(out.send(why.map(|why| why.to_string()).unwrap_or_default().into(), true)?)
                })
            };
            tokio::task::spawn_blocking(work).await.map_err(|why| exec_datafusion_err!("{why}"))?
        });
        Ok(results.build())
    }
}

/// Cuts what an item writes into rows, each of which takes its buffer with it.
struct Rows<'a> {
    item: usize,
    sender: &'a Sender<Result<RecordBatch>>,
    row: Vec<u8>,
}

impl Rows<'_> {
    fn send(&self, bytes: Vec<u8>, is_last: bool) -> io::Result<()> {
        self.sender
            .blocking_send(batch_of(self.item, bytes, is_last))
            .map_err(|_| io::Error::other("the task was cancelled"))
    }
}

impl Write for Rows<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.row.len() == ROW_BYTES {
            self.flush()?;
        }
        let taken = bytes.len().min(ROW_BYTES - self.row.len());
        self.row.reserve_exact(ROW_BYTES - self.row.len());
        self.row.extend_from_slice(&bytes[..taken]);
        Ok(taken)
    }

    fn flush(&mut self) -> io::Result<()> {
        let row = std::mem::take(&mut self.row);
        self.send(row, false)
    }
}

/// Carries our operator, and leaves the others to Ballista.
#[derive(Default)]
pub struct Codec {
    others: BallistaPhysicalExtensionCodec,
    workshop: Option<Arc<Workshop>>,
}

impl Codec {
    /// One whose operators can run.
    pub fn for_worker(workshop: Arc<Workshop>) -> Self {
        Self { workshop: Some(workshop), ..Self::default() }
    }
}

impl fmt::Debug for Codec {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("Codec")
    }
}

impl PhysicalExtensionCodec for Codec {
    fn try_decode(
        &self,
        bytes: &[u8],
        inputs: &[Arc<dyn ExecutionPlan>],
        context: &TaskContext,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        match (bytes.strip_prefix(MARK), inputs) {
            (Some(job), [items]) => Ok(Arc::new(Work {
                job: job.into(),
                items: Arc::clone(items),
                workshop: self.workshop.clone(),
            })),
            _ => self.others.try_decode(bytes, inputs, context, converter),
        }
    }

    fn try_encode(
        &self,
        node: Arc<dyn ExecutionPlan>,
        out: &mut Vec<u8>,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> Result<()> {
        let Some(work) = node.downcast_ref::<Work>() else {
            return self.others.try_encode(node, out, converter);
        };
        Ok(out.write_all(&[MARK, &work.job].concat())?)
    }
}
