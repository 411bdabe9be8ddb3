// What --outdir needs beyond the tasks' own files.

include { entriesOf } from '../../scdemultiplex/demultiplex_pools/staging'
include { readJson  } from '../../scdemultiplex/demultiplex_pools/json'

def save(text, path) {
    path.parent.mkdirs()
    path.setText(text.toString(), 'UTF-8')
}

def versionsYaml(versions) {
    def tools = versions.collect { process, tool, version -> "${process.tokenize(':').last()}:\n  ${tool}: '${version}'\n" }
    return tools.unique().sort().join('') + "Workflow:\n  Nextflow: '${nextflow.version}'\n  ${workflow.manifest.name}: '${workflow.manifest.version}'\n"
}

// Publishing only adds and overwrites. An earlier run's file that this run did not write again would describe other calls.
def removeUnwritten(folder, prefix, endings, written) {
    def stale = endings.collect { ending -> "${prefix}.${ending}".toString() } - written.collect { path -> path.name }
    entriesOf(folder).findAll { entry -> entry.name in stale }.each { entry -> entry.isDirectory() ? entry.deleteDir() : entry.delete() }
}

// Matrices take long to make, so those of an earlier run stay if they were made from the very same calls.
def removeStalePool(folder, calls, written) {
    def record = folder.resolve("${folder.name}.split.json")
    def splitAgain = written.any { path -> path.name.endsWith('.matrices') }
    def kept = !splitAgain && record.exists() && readJson(record).calls_sha256 == calls.bytes.sha256()
    def optional = ['report.html', 'cellranger.csv', 'loupe.csv', 'sinto.tsv', 'donors', 'genotypes.tsv.gz']
    removeUnwritten(folder, folder.name, optional + (kept ? [] : splitAgain ? ['vdj'] : ['matrices', 'split.json', 'vdj']), written)
}

// Nextflow has no way to set its status once all is published, but a task whose failure is ignored does just that.
process FAIL_ON {
    executor 'local'
    errorStrategy 'ignore'

    input:
    val verdict

    exec:
    log.error("The project's verdict is '${verdict}', so --fail_on ends the run with a failure. All results are written.")
    throw new IllegalStateException("the verdict is ${verdict}")
}
