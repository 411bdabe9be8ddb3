// Writes to chosen.json the files that a task would be given for each case in --cases, and the id of each name there.

include { poolIds       } from '../../subworkflows/local/pool_sheet/main'
include { bamFiles      } from '../../subworkflows/scdemultiplex/demultiplex_pools/cellranger'
include { vdjFiles      } from '../../subworkflows/scdemultiplex/demultiplex_pools/cellranger'
include { geneticsFiles } from '../../subworkflows/scdemultiplex/demultiplex_pools/genetics_files'
include { matrixFiles   } from '../../subworkflows/scdemultiplex/demultiplex_pools/matrix_files'
include { readJson      } from '../../subworkflows/scdemultiplex/demultiplex_pools/json'

workflow {
    def cases = readJson(file(params.cases))
    def chosen = cases.files.collectEntries { name, given ->
        def path = file(given.path)
        def choose = [bam: { bamFiles(path) }, vdj: { vdjFiles(path) }, genetics: { geneticsFiles(path) }, matrix: { matrixFiles(path, given.all_droplets) }]
        [name, choose[given.kind].call().collect { found -> found.toString() }]
    }
    file('chosen.json').text = groovy.json.JsonOutput.toJson([files: chosen, ids: poolIds(cases.names)])
}
