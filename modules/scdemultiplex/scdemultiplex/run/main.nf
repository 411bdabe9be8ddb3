process SCDEMULTIPLEX_RUN {
    tag "${meta.id}"
    label 'process_low'

    conda "${moduleDir}/environment.yml"
    container "scdemultiplex.invalid/scdemultiplex:0.4.0"

    input:
    tuple val(meta), path(counts, stageAs: 'counts/*'), path(samples, stageAs: 'samples/*'), path(cells, stageAs: 'cells/*'), path(cutoffs, stageAs: 'cutoffs/*'), path(initial_calls, stageAs: 'initial_calls/*'), path(genetics, stageAs: 'genetics/*'), path(known_donors, stageAs: 'known_donors/*'), path(rna, stageAs: 'rna/*'), path(compare, stageAs: 'compare/*')

    output:
    tuple val(meta), path("*.barcodes"), emit: barcodes
    tuple val(meta), path("*.doublets.txt"), emit: doublets
    tuple val(meta), path("*.negatives.txt"), emit: negatives
    tuple val(meta), path("*.calls.csv"), emit: calls
    tuple val(meta), path("*.summary.json"), emit: summary
    tuple val(meta), path("*_mqc.json"), emit: multiqc
    tuple val(meta), path("*.report.html"), emit: report, optional: true
    tuple val(meta), path("*.{cellranger.csv,loupe.csv,sinto.tsv}"), emit: exports, optional: true
    tuple val(meta), path("*.donors"), emit: donors, optional: true
    tuple val(meta), path("*.genotypes.tsv.gz"), emit: genotypes, optional: true
    tuple val("${task.process}"), val('scdemultiplex'), eval("scdemultiplex --version | sed 's/.* //'"), emit: versions_scdemultiplex, topic: versions

    when:
    task.ext.when == null || task.ext.when

    script:
    def args = task.ext.args ?: ''
    def prefix = task.ext.prefix ?: "${meta.id}"
    def quoted_prefix = "'" + prefix.toString().replace("'", "'\\''") + "'"
    // Several files are given as the folder that they are staged in.
    def counts_arg = counts instanceof List ? 'counts' : counts
    def samples_arg = samples ? "--samples ${samples}" : ''
    def cells_arg = cells ? "--cells ${cells instanceof List ? 'cells' : cells}" : ''
    def cutoffs_arg = cutoffs ? "--cutoffs ${cutoffs}" : ''
    def initial_calls_arg = initial_calls ? "--initial-calls ${initial_calls instanceof List ? initial_calls[0] : initial_calls}" : ''
    def genetics_arg = genetics ? "--genetics ${genetics instanceof List ? 'genetics' : genetics}" : ''
    def known_donors_arg = known_donors ? "--known-donors ${known_donors}" : ''
    def rna_arg = rna && !args.contains('--no-rna') ? "--rna ${rna instanceof List ? 'rna' : rna}" : ''
    def compare_arg = compare ? "--compare ${compare instanceof List ? compare[0] : compare}" : ''
    """
    scdemultiplex run \\
        ${counts_arg} \\
        --outdir . \\
        --prefix ${quoted_prefix} \\
        --threads ${task.cpus} \\
        ${samples_arg} \\
        ${cells_arg} \\
        ${cutoffs_arg} \\
        ${initial_calls_arg} \\
        ${genetics_arg} \\
        ${known_donors_arg} \\
        ${rna_arg} \\
        ${compare_arg} \\
        ${args}
    """

    stub:
    def prefix = task.ext.prefix ?: "${meta.id}"
    def quoted_prefix = "'" + prefix.toString().replace("'", "'\\''") + "'"
    def summary = groovy.json.JsonOutput.toJson([verdict: 'pass', findings: [], samples: [[name: 'stub', file: "${prefix}.barcodes/stub.txt", cells: 0]]])
    """
    mkdir ${quoted_prefix}{.barcodes,.donors}
    touch ${quoted_prefix}{.barcodes/stub.txt,.donors/stub.stub.txt,.doublets.txt,.negatives.txt,.calls.csv,_mqc.json,.report.html,.loupe.csv}
    echo "" | gzip > ${quoted_prefix}.genotypes.tsv.gz
    printf '%s\\n' '${summary.replace("'", "'\\''")}' > ${quoted_prefix}.summary.json
    """
}
