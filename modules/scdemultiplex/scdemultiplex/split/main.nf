process SCDEMULTIPLEX_SPLIT {
    tag "${meta.id}"
    label 'process_single'

    container "localhost/scdemultiplex:0.1.0"

    input:
    tuple val(meta), path(matrix, stageAs: 'matrix/*'), path(calls, stageAs: 'calls/*')

    output:
    tuple val(meta), path("*.matrices"), emit: matrices
    tuple val(meta), path("*.split.json"), emit: summary
    tuple val("${task.process}"), val('scdemultiplex'), eval("scdemultiplex --version | sed 's/.* //'"), emit: versions_scdemultiplex, topic: versions

    when:
    task.ext.when == null || task.ext.when

    script:
    def args = task.ext.args ?: ''
    def prefix = task.ext.prefix ?: "${meta.id}"
    def quoted_prefix = "'" + prefix.toString().replace("'", "'\\''") + "'"
    """
    scdemultiplex split \\
        ${matrix} \\
        --calls ${calls} \\
        --outdir . \\
        --prefix ${quoted_prefix} \\
        ${args}
    """

    stub:
    def prefix = task.ext.prefix ?: "${meta.id}"
    def quoted_prefix = "'" + prefix.toString().replace("'", "'\\''") + "'"
    def summary = groovy.json.JsonOutput.toJson([matrices: [[name: 'stub', classification: 'Singlet', file: "${prefix}.matrices/stub.h5ad"]]])
    """
    mkdir ${quoted_prefix}.matrices
    touch ${quoted_prefix}.matrices/stub.h5ad
    printf '%s\\n' '${summary.replace("'", "'\\''")}' > ${quoted_prefix}.split.json
    """
}
