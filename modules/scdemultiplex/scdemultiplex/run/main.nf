process SCDEMULTIPLEX_RUN {
    tag "${meta.id}"
    label 'process_low'

    container "localhost/scdemultiplex:0.1.0"

    input:
    tuple val(meta), path(counts, stageAs: 'counts/*'), path(samples, stageAs: 'samples/*'), path(cells, stageAs: 'cells/*'), path(cutoffs, stageAs: 'cutoffs/*'), path(initial_calls, stageAs: 'initial_calls/*')

    output:
    tuple val(meta), path("*.barcodes"), emit: barcodes
    tuple val(meta), path("*.doublets.txt"), emit: doublets
    tuple val(meta), path("*.negatives.txt"), emit: negatives
    tuple val(meta), path("*.calls.csv"), emit: calls
    tuple val(meta), path("*.summary.json"), emit: summary
    tuple val(meta), path("*_mqc.json"), emit: multiqc
    tuple val(meta), path("*.report.html"), emit: report, optional: true
    tuple val(meta), path("*.{cellranger.csv,loupe.csv,sinto.tsv}"), emit: exports, optional: true
    tuple val("${task.process}"), val('scdemultiplex'), eval("scdemultiplex --version | sed 's/.* //'"), emit: versions_scdemultiplex, topic: versions

    when:
    task.ext.when == null || task.ext.when

    script:
    def args = task.ext.args ?: ''
    def prefix = task.ext.prefix ?: "${meta.id}"
    def quoted_prefix = "'" + prefix.toString().replace("'", "'\\''") + "'"
    def samples_arg = samples ? "--samples ${samples}" : ''
    def cells_arg = cells ? "--cells ${cells}" : ''
    def cutoffs_arg = cutoffs ? "--cutoffs ${cutoffs}" : ''
    def initial_calls_arg = initial_calls ? "--initial-calls ${initial_calls}" : ''
    """
    scdemultiplex run \\
        ${counts} \\
        --outdir . \\
        --prefix ${quoted_prefix} \\
        --threads ${task.cpus} \\
        ${samples_arg} \\
        ${cells_arg} \\
        ${cutoffs_arg} \\
        ${initial_calls_arg} \\
        ${args}
    """

    stub:
    def prefix = task.ext.prefix ?: "${meta.id}"
    def quoted_prefix = "'" + prefix.toString().replace("'", "'\\''") + "'"
    def summary = groovy.json.JsonOutput.toJson([samples: [[name: 'stub', file: "${prefix}.barcodes/stub.txt", cells: 0]]])
    """
    mkdir ${quoted_prefix}.barcodes
    touch ${quoted_prefix}{.barcodes/stub.txt,.doublets.txt,.negatives.txt,.calls.csv,_mqc.json,.report.html,.loupe.csv}
    printf '%s\\n' '${summary.replace("'", "'\\''")}' > ${quoted_prefix}.summary.json
    """
}
