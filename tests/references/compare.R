# limma's 95% intervals for two comparisons of the study that voom.R simulates.
# Run `Rscript compare.R` in this folder. The file came from edgeR 3.40.2 and limma 3.54.1.
suppressMessages({library(edgeR); library(limma)})
counts <- as.matrix(read.delim("voom_counts.tsv", row.names = 1))
samples <- read.delim("voom_samples.tsv")
design <- model.matrix(~ factor(batch) + relevel(factor(group), "wt_none"), samples)
y <- DGEList(counts)
y <- calcNormFactors(y[filterByExpr(y, design), , keep.lib.sizes = FALSE])

intervals <- function(test, values) do.call(rbind, lapply(c("ko_none", "wt_drug"), function(class) {
  table <- topTable(eBayes(lmFit(values, design)), grep(class, colnames(design)), Inf,
                    sort.by = "none", confint = TRUE)
  with(table, data.frame(test, class, gene = rownames(table), se = signif(logFC / t, 10),
                         low = signif(CI.L, 10), high = signif(CI.R, 10)))[1:40, ]
}))
write.table(rbind(intervals("voom", voom(y, design)), intervals("logs", log2(y$counts + 1))),
            "compare_results.tsv", sep = "\t", quote = FALSE, row.names = FALSE)
