process SCDEMULTIPLEX_SPLIT {
    tag "${meta.id}"
    label 'process_single'

    conda "${moduleDir}/environment.yml"
    container "scdemultiplex.invalid/scdemultiplex:0.4.0"

    input:
    tuple val(meta), path(matrix, stageAs: 'matrix/*'), path(calls, stageAs: 'calls/*'), path(run_summary, stageAs: 'run_summary/*'), path(vdj, stageAs: 'vdj?/*')

    output:
    tuple val(meta), path("*.matrices"), emit: matrices
    tuple val(meta), path("*.split.json"), emit: summary
    tuple val(meta), path("*.vdj"), emit: vdj, optional: true
    tuple val("${task.process}"), val('scdemultiplex'), eval("scdemultiplex --version | sed 's/.* //'"), emit: versions_scdemultiplex, topic: versions

    when:
    task.ext.when == null || task.ext.when

    script:
    def args = task.ext.args ?: ''
    def prefix = task.ext.prefix ?: "${meta.id}"
    def quoted_prefix = "'" + prefix.toString().replace("'", "'\\''") + "'"
    // Several files are given as the folder that they are staged in.
    def matrix_arg = matrix instanceof List ? 'matrix' : matrix
    def summary_arg = run_summary ? "--summary ${run_summary}" : ''
    def vdj_args = (vdj instanceof List ? vdj : [vdj]).collect { table -> "--vdj ${table}" }.join(' ')
    """
    scdemultiplex split \\
        ${matrix_arg} \\
        --calls ${calls} \\
        --outdir . \\
        --prefix ${quoted_prefix} \\
        ${summary_arg} \\
        ${vdj_args} \\
        ${args}
    """

    stub:
    def prefix = task.ext.prefix ?: "${meta.id}"
    def quoted_prefix = "'" + prefix.toString().replace("'", "'\\''") + "'"
    def summary = groovy.json.JsonOutput.toJson([matrices: [[name: 'stub', classification: 'Singlet', file: "${prefix}.matrices/stub.h5ad"]]])
    """
    mkdir -p ${quoted_prefix}{.matrices,.vdj/stub/vdj_t}
    touch ${quoted_prefix}{.matrices/stub.h5ad,.vdj/stub/vdj_t/filtered_contig_annotations.csv}
    printf '%s\\n' '${summary.replace("'", "'\\''")}' > ${quoted_prefix}.split.json
    """
}
