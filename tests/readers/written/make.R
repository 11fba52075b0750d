# Writes the R files of this folder: run `Rscript make.R` here, with SeuratObject 4 and again with 5.
# They were written by R 4.2 with Bioconductor 3.16; seurat5.rds by R 4.5.
counts <- outer(1:24, 1:6, function(gene, sample) as.integer((gene * sample^2) %% 47 + gene))
dimnames(counts) <- list(paste0("g", 1:24), paste0("s", 1:6))
samples <- data.frame(
  group = factor(rep(c("wt", "ko"), 3), c("wt", "ko")), age = c(30L, NA, 50L, 60L, 70L, 80L),
  row.names = colnames(counts)
)
genes <- data.frame(symbol = paste0("S", 1:24), row.names = rownames(counts))
write <- function(object, name) saveRDS(object, paste0(name, ".rds"), compress = "xz")

library(SeuratObject)
seurat <- function(columns) {
  part <- as(counts[, columns], "CsparseMatrix")
  CreateSeuratObject(part, meta.data = samples[columns, ])
}
if (packageVersion("SeuratObject") >= "5") {
  cells <- seurat(1:6)
  cells[["RNA"]][["symbol"]] <- setNames(genes$symbol, rownames(genes))
  LayerData(cells, "data") <- log1p(LayerData(cells, "counts"))
  cells[["RNA"]] <- split(cells[["RNA"]], f = cells$group)
  write(cells, "seurat5")
  quit()
}
cells <- SetAssayData(seurat(1:6), "data", as(log1p(counts), "CsparseMatrix"))
cells[["RNA"]][["symbol"]] <- genes$symbol
cells[["ADT"]] <- CreateAssayObject(counts[1:2, ] + 1L)
cells[["integrated"]] <- CreateAssayObject(data = -counts[1:3, ])
DefaultAssay(cells) <- "integrated"
write(cells, "seurat4")

library(DESeq2)
library(SingleCellExperiment)
plain <- SummarizedExperiment(list(tpm = counts / 2, counts = counts), colData = samples, rowData = genes)
write(plain, "summarized_experiment")
ranges <- GRanges("chr1", IRanges(1:24, width = 9, names = rownames(counts)), symbol = genes$symbol)
ranged <- SummarizedExperiment(list(counts = counts), colData = samples, rowRanges = ranges)
write(DESeq(DESeqDataSet(ranged, ~group), fitType = "mean", quiet = TRUE), "deseq_data_set")
assays <- list(counts = as(counts, "CsparseMatrix"), logcounts = log2(counts + 1))
write(SingleCellExperiment(assays, colData = samples, rowData = genes), "single_cell_experiment")
write(SummarizedExperiment(list(counts = DelayedArray::DelayedArray(counts) + 1L)), "delayed")
annotated <- Biobase::AnnotatedDataFrame
set <- Biobase::ExpressionSet(counts + 0, annotated(samples), annotated(genes))
write(list(series_matrix.txt.gz = set), "expression_set")
listed <- edgeR::DGEList(counts, samples = samples["age"], group = samples$group, genes = genes)
write(listed, "dge_list")
write(edgeR::scaleOffset(listed, log(counts)), "dge_list_offset")
write(lm(age ~ group, samples)$call, "call")
write(list(counts = counts, bytes = as.raw(1:3)), "raw_vector")

sheet <- samples[c(4, 1, 6, 2, 3, 5), ]
save(counts, sheet, file = "workspace.rda", compress = "xz")

frame <- data.frame(
  real = c(1.5, NA, 3.5), whole = c(NA, 2L, 3L), flag = c(TRUE, NA, FALSE), word = c("a", NA, "a"),
  level = factor(c("2", NA, "1")), day = as.Date(c("2020-02-29", NA, "1969-12-31")),
  stamp = as.POSIXct(c("2020-01-01 23:30", NA, "2020-07-01 08:00"), "America/New_York"),
  span = as.difftime(c(7, 14, NA), units = "days"), long = bit64::as.integer64(c(5e9, NA, -1)),
  coded = haven::labelled(c(2, 1, NA), c(male = 1, female = 2)), root = c(1i, 2i, 3i),
  row.names = c(1L, 2L, 9L)
)
frame$bands <- I(cbind(red = c(0.5, 1, 2), blue = c(4, 5, 6.5)))
frame$nested <- list(1, 1:2, "x")
frame$outcome <- survival::Surv(1:3, c(1, 0, 1))
write(frame, "column_classes")
write(tibble::tibble(id = c("a", "b"), x = c(1.5, 2), day = data.table::as.IDate("2021-05-06")), "tibble")

library(rhdf5)
unlink("rhdf5.h5")
gaps <- matrix(c(1L, NA, 3L, 4L, 5L, 6L), 2)
h5write(gaps, "rhdf5.h5", "integer")
h5write(gaps > 3, "rhdf5.h5", "logical")
h5createDataset("rhdf5.h5", "long", dim(gaps), H5type = "H5T_NATIVE_INT64", level = 0)
h5write(gaps, "rhdf5.h5", "long")
h5write(c(30L, NA, 50L), "rhdf5.h5", "age")
h5write(c("a", "b", NA), "rhdf5.h5", "group")
